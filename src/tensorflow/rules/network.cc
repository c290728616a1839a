// Products, biases, softmax and losses, and the fused forms that Grappler gives them.

#include "ir/ops/broadcasting.h"
#include "ir/ops/einsum.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

Term matmul(const Site& site) {
  return call(ir::kMatmul, {with_rank(site[0], 2), with_rank(site[1], 2)},
              {{"transpose_a", site.flag("transpose_a")}, {"transpose_b", site.flag("transpose_b")}});
}

Term batch_matmul(const Site& site) {
  decline_unless(site.dtype("Tout", DType::kFloat32) == DType::kFloat32, "its result is not float32");
  return call(ir::kMatmul, {site[0], site[1]},
              {{"transpose_a", site.flag("adj_x")}, {"transpose_b", site.flag("adj_y")}});
}

bool has_channels_first(const Site& site) { return site.node.or_zero("data_format").string() == "NCHW"; }

// The input as [batch, channels, pixels], where its channels come first.
Term as_planes(Term x) {
  const Term sizes = shape_of(x);
  const Term leading = call(ir::kSlice, {sizes, x.indices({0}), x.indices({2})});
  const Term pixels =
      reduce(kMultiply, call(ir::kSlice, {sizes, x.indices({2}), x.indices({-1})}), x.index(0), true);
  return call(ir::kReshape, {x, call(ir::kConcat, {leading, pixels, x.index(0)})});
}

Term add_bias(const Site& site) {
  const Term x = with_rank(site[0], 2, kAnyRank);
  if (!has_channels_first(site)) return call(ir::kAddAlongLastAxis, {x, site[1]});
  const Term channels = call(ir::kSlice, {shape_of(x), x.indices({1}), x.indices({1})});
  const Term bias = with_shape_of(call(ir::kBroadcastTo, {x.like(0), channels}), site[1]);
  return call(ir::kReshape, {as_planes(x) + call(ir::kExpandDims, {bias, x.index(1)}), shape_of(x)});
}

Term bias_gradient(const Site& site) {
  const Term gradient = with_rank(site[0], 2, kAnyRank);
  if (has_channels_first(site)) return reduce(kAdd, as_planes(gradient), gradient.indices({0, 2}));
  return reduce(kAdd, gradient, axes_of(gradient, 0, 1));
}

Term einsum(const Site& site) {
  return call(ir::kEinsum, site.inputs, {{"equation", std::string(site.node.at("equation").string())}});
}

Term layer_norm(const Site& site) {
  const auto mean = [](Term x) { return call(ir::kMean, {x, x.index(-1)}, {{"keep_dims", true}}); };
  const Term centred = site[0] - mean(site[0]);
  const Term spread = compute(kSqrt, mean(square(centred)) + site.node.at("epsilon").real());
  return centred * (1 / spread) * site[1] + site[2];
}

Terms cross_entropy(Term logits, Term labels) {
  const Term shape = call(ir::kBroadcastShapes, {shape_of(logits), shape_of(labels)});
  return call_all(ir::kCrossEntropy,
                  {call(ir::kBroadcastTo, {logits, shape}), call(ir::kBroadcastTo, {labels, shape})});
}

}  // namespace

Term finish_product(Term x, const Site& site) {
  size_t next = 2;
  const auto operand = [&] {
    require(next < site.inputs.size(), "its fused ops lack an input");
    return site[next++];
  };
  for (const std::string_view step : site.node.at("fused_ops").strings()) {
    if (step == "BiasAdd") {
      x = call(ir::kAddAlongLastAxis, {x, reshape(operand(), {-1})});  // Grappler also folds in a [1, n].
    } else if (step == "FusedBatchNorm") {
      const Terms terms = {operand(), operand(), operand(), operand()};
      x = normalize(x, terms[0], terms[1], terms[2], terms[3], site.node.at("epsilon").real());
    } else if (step == "Add") {
      x = x + operand();
    } else if (step == "Mul") {
      x = x * operand();
    } else {
      x = apply_named(step, x, site);
    }
  }
  require(next == site.inputs.size(), "its fused ops leave an input unused");
  return x;
}

Rules network_rules() {
  return {
      {"MatMul", "T T", by<matmul>},
      {"BatchMatMulV2", "T T", by<batch_matmul>},
      {"BatchMatMulV3", "Ta Tb", by<batch_matmul>},
      {"Einsum", "N*T", by<einsum>},
      {"BiasAdd", "T T", by<add_bias>},
      {"BiasAddGrad", "T", by<bias_gradient>},

      {"Softmax", "T",
       [](Term x) {
         return call(ir::kSoftmax, x, {{"log", false}});
       }},
      {"LogSoftmax", "T",
       [](Term x) {
         return call(ir::kSoftmax, x, {{"log", true}});
       }},
      {"SoftmaxCrossEntropyWithLogits", "T T", [](Term x, Term labels) { return cross_entropy(x, labels); }},
      {"SparseSoftmaxCrossEntropyWithLogits", "T Tlabels", same_as<ir::kCrossEntropy>},

      {"_FusedMatMul", "T T num_args*T", [](const Site& in) { return finish_product(matmul(in), in); }},
      {"_MklFusedBatchMatMulV2", "T T num_args*T",
       [](const Site& in) { return finish_product(batch_matmul(in), in); }},
      {"_MklLayerNorm", "T T T", by<layer_norm>},
  };
}

}  // namespace wootz::tensorflow::rules

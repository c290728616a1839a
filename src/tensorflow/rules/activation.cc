// Activations and their gradients, with TensorFlow's own formulas, so that NaN goes where it does there.

#include "ir/ops/activation.h"

#include <numbers>

#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

constexpr double kSeluFloor = ir::kSeluScale * ir::kSeluAlpha;

Term relu(Term x) { return compute(kMaximum, {x, x.like(0)}); }

double slope_of(const Site& site, std::string_view attribute) {
  const Attribute* slope = site.node.find(attribute);
  return slope == nullptr ? ir::kLeakySlope : slope->real();
}

Term leaky_relu(Term x, double slope) { return select(x > 0, x, x * slope); }

Term gelu_exact(Term x) { return x * 0.5 * (compute(kErf, x * (1 / std::numbers::sqrt2)) + 1); }

Term gelu_approximate(Term x) {
  constexpr double kCubicWeight = 0.044715;
  const Term inner = (x + square(x) * x * kCubicWeight) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (compute(kTanh, inner) + 1);
}

// A product and not a choice: an infinite gradient gives NaN where the unit is off.
Term gate(Term gradient, Term is_on) {
  return with_shape_of(is_on, gradient) * cast(is_on, gradient.dtype());
}

Term leaky_relu_gradient(const Site& site) {
  const Term gradient = with_shape_of(site[1], site[0]);
  return select(site[1] > 0, gradient, gradient * slope_of(site, "alpha"));
}

Term compose(const Site& site) {
  Term x = site[0];
  for (const std::string_view name : site.node.at("op_names").strings()) x = apply_named(name, x, site);
  return x;
}

}  // namespace

Term apply_named(std::string_view name, Term x, const Site& site) {
  if (name == "GeluExact") return gelu_exact(x);
  if (name == "GeluApproximate") return gelu_approximate(x);
  if (name == "LeakyRelu") return leaky_relu(x, slope_of(site, "leakyrelu_alpha"));
  const NodeDef step{
      .op = std::string(name), .inputs = {Endpoint{}}, .attributes = {{"T", Attribute::of_type(x.dtype())}}};
  return {x.builder, import_node(*x.builder, step, {x.value}).at(0)};
}

Rules activation_rules() {
  return {
      {"Elu", "T", [](Term x) { return select(x < 0, compute(kExp, x) - 1, x); }},
      {"LeakyRelu", "T", [](const Site& in) { return leaky_relu(in[0], slope_of(in, "alpha")); }},
      {"Relu", "T", [](Term x) { return relu(x); }},
      {"Relu6", "T",
       [](Term x) {
         return compute(kMinimum, {relu(x), x.like(6)});
       }},
      {"Selu", "T",
       [](Term x) { return select(x < 0, (compute(kExp, x) - 1) * kSeluFloor, x * ir::kSeluScale); }},
      {"Sigmoid", "T", [](Term x) { return compute(kSigmoid, x); }},
      {"Softplus", "T", [](Term x) { return compute(kSoftplus, x); }},
      {"Softsign", "T", [](Term x) { return x / (compute(kAbs, x) + 1); }},
      {"Tanh", "T", [](Term x) { return compute(kTanh, x); }},

      // `x` is the forward op's input, and `y` its result.
      {"EluGrad", "T T", [](Term dy, Term y) { return select(y < 0, (y + 1) * with_shape_of(y, dy), dy); }},
      {"LeakyReluGrad", "T T", by<leaky_relu_gradient>},
      {"ReluGrad", "T T", [](Term dy, Term x) { return gate(dy, x > 0); }},
      {"Relu6Grad", "T T",
       [](Term dy, Term x) {
         return gate(dy, compute(kAnd, {x > 0, x < 6}));
       }},
      {"SeluGrad", "T T",
       [](Term dy, Term y) {
         return with_shape_of(y, dy) * select(y < 0, y + kSeluFloor, y.like(ir::kSeluScale));
       }},
      {"SigmoidGrad", "T T", [](Term y, Term dy) { return with_shape_of(y, dy) * y * (1 - y); }},
      {"SoftplusGrad", "T T", [](Term dy, Term x) { return with_shape_of(x, dy) / (compute(kExp, -x) + 1); }},
      {"SoftsignGrad", "T T",
       [](Term dy, Term x) { return with_shape_of(x, dy) / square(compute(kAbs, x) + 1); }},
      {"TanhGrad", "T T", [](Term y, Term dy) { return with_shape_of(y, dy) * (1 - square(y)); }},

      // What Grappler makes of chains of the others.
      {"_MklFusedMish", "T", [](Term x) { return x * compute(kTanh, compute(kSoftplus, x)); }},
      {"_MklSwish", "T", [](Term x) { return x * compute(kSigmoid, x); }},
      {"_UnaryOpsComposition", "T", by<compose>},
  };
}

}  // namespace wootz::tensorflow::rules

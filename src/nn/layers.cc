#include "nn/layers.h"

#include <cmath>

#include "ir/ops/layout.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/training.h"
#include "nn/initializers.h"
#include "nn/ops.h"

namespace wootz::nn {
namespace {

Term dropped_in_training(Network& network, Term x, double rate) {
  return rate == 0 ? x : call(ir::kByPhase, {dropped(x, rate, network.fresh_seed()), x});
}

// What the three norms share: their checks, and their scale and offset for each channel.
struct Norm {
  Norm(const std::string& name, const std::string& kind, const Argument& x, double epsilon)
      : channels(checked_channels(x, epsilon)),
        weights(x.network(), name, kind),
        gamma(weights.filled("gamma", {channels}, 1)),
        beta(weights.filled("beta", {channels}, 0)) {}

  static int64_t checked_channels(const Argument& x, double epsilon) {
    x.require_floats(2, kMaxRank, "[batch, ..., channels]");
    require(epsilon >= 0 && std::isfinite(epsilon), "'epsilon' is ", epsilon,
            ", but must be finite and not negative");
    return x.fixed_size(-1);
  }

  int64_t channels;
  WeightMaker weights;
  Term gamma, beta;
};

// Where attention is allowed, in a shape that broadcasts to the scores' [batch, heads, steps, context's
// steps].
std::optional<Term> allowed_pairs(const Argument& x, const Argument& context,
                                  const std::optional<Argument>& mask, bool is_causal) {
  std::optional<Term> allowed;
  if (mask) {
    mask->require_dtype(DType::kBool);
    const Shape steps = mask->rank() == 3 ? Shape{x.shape()[1]} : Shape{};
    mask->require_shape(Shape{x.shape()[0]} + steps + Shape{context.shape()[1]},
                        mask->rank() == 3 ? "[batch, steps, context's steps]" : "[batch, context's steps]");
    allowed = expand_dims(mask->rank() == 3 ? Term(*mask) : expand_dims(*mask, 1), 1);
  }
  if (!is_causal) return allowed;
  const auto positions = [](Term sequence) {
    return call(ir::kRange, {sequence.index(0), size_along(sequence, 1), sequence.index(1)});
  };
  const Term is_past = compute(ir::Function::kLessEqual, {positions(context), expand_dims(positions(x), 1)});
  return allowed ? compute(ir::Function::kAnd, {*allowed, is_past}) : is_past;
}

}  // namespace

Term dense(const std::string& name, const Argument& x, int64_t units, ir::Activation activation,
           bool has_bias) {
  x.require_floats(2, kMaxRank, "[batch, ..., features]");
  require_size(units, "units");
  const int64_t inputs = x.fixed_size(-1);
  const WeightMaker weights(x.network(), name, "dense");
  const Term product = matmul(x, weights.glorot("kernel", {inputs, units}, inputs + units));
  return activate(activation, has_bias ? product + weights.filled("bias", {units}, 0) : product);
}

Term embedding(const std::string& name, const Argument& ids, int64_t vocabulary, int64_t size) {
  constexpr double kLimit = 0.05;
  ids.require_dtype(is_index);
  require_size(vocabulary, "vocabulary");
  require_size(size, "size");
  const WeightMaker weights(ids.network(), name, "embedding");
  return gather(weights.uniform("embeddings", {vocabulary, size}, kLimit), ids, 0);
}

Term dropout(const Argument& x, double rate) {
  x.require_dtype(DType::kFloat32);
  require_rate(rate, "rate");
  return dropped_in_training(x.network(), x, rate);
}

Term batch_norm(const std::string& name, const Argument& x, double momentum, double epsilon) {
  require(0 <= momentum && momentum <= 1, "'momentum' is ", momentum, ", but must be in [0, 1]");
  const Norm norm(name, "batch_norm", x, epsilon);
  const Moments moving = {norm.weights.filled("moving_mean", {norm.channels}, 0, false),
                          norm.weights.filled("moving_variance", {norm.channels}, 1, false)};
  const Moments batch = moments(x, axes_of(x, 0, 1), false);
  const auto follow = [&](Term y, Term average, Term latest) {
    return call(ir::kAdjust, {y, average, (latest - average) * (1 - momentum)});
  };
  Term trained = normalized(x, batch, norm.gamma, norm.beta, epsilon);
  trained = follow(follow(trained, moving.mean, batch.mean), moving.variance, batch.variance);
  return call(ir::kByPhase, {trained, normalized(x, moving, norm.gamma, norm.beta, epsilon), moving.mean});
}

Term layer_norm(const std::string& name, const Argument& x, double epsilon) {
  const Norm norm(name, "layer_norm", x, epsilon);
  return standardized(x, x.index(-1), epsilon) * norm.gamma + norm.beta;
}

Term group_norm(const std::string& name, const Argument& x, int64_t groups, double epsilon) {
  require_size(groups, "groups");
  const Norm norm(name, "group_norm", x, epsilon);
  require(norm.channels % groups == 0, "'groups' is ", groups, ", but must divide the channels of ", x);
  const Term pixels =
      call(ir::kReshape, {x, ir::concatenate({size_along(x, 0), x.indices({-1, norm.channels})}, 0)});
  return reshaped_like(x, normalized(pixels, group_moments(pixels, groups), norm.gamma, norm.beta, epsilon));
}

Term attention(const std::string& name, const Argument& x, const Argument& context,
               const std::optional<Argument>& mask, const Attention& options) {
  constexpr double kMaskedScore = -1e9;
  x.require_floats(3, 3, "[batch, steps, features]");
  context.require_floats(3, 3, "[batch, steps, features]");
  require(x.shape()[0] == context.shape()[0], x, " and ", context, " must have one batch size");
  require_size(options.heads, "heads");
  require_size(options.head_size, "head_size");
  require_rate(options.dropout, "dropout");
  const WeightMaker weights(x.network(), name, "attention");
  const Shape heads = {options.heads, options.head_size};
  const auto project = [&](const std::string& part, const char* equation, Term input, const Shape& from,
                           const Shape& to) {
    const Term kernel = weights.glorot(part + "/kernel", from + to, from.count() + to.count());
    return einsum(equation, {input, kernel}) + weights.filled(part + "/bias", to, 0);
  };
  const Term query = project("query", "btf,fhd->bthd", x, {x.fixed_size(2)}, heads);
  const Term key = project("key", "bsf,fhd->bshd", context, {context.fixed_size(2)}, heads);
  const Term value = project("value", "bsf,fhd->bshd", context, {context.fixed_size(2)}, heads);

  const Term scores =
      einsum("bshd,bthd->bhts", {key, query * (1 / std::sqrt(static_cast<double>(options.head_size)))});
  const std::optional<Term> allowed = allowed_pairs(x, context, mask, options.is_causal);
  Term shares = softmax(allowed ? select(*allowed, scores, x.like(kMaskedScore)) : scores);
  if (mask) shares = select(*allowed, shares, x.like(0));  // A step may then have nothing to attend to.
  const Term mixed =
      einsum("bhts,bshd->bthd", {dropped_in_training(x.network(), shares, options.dropout), value});
  return project("attention_output", "bthd,hdf->btf", mixed, heads, {x.shape()[2]});
}

}  // namespace wootz::nn

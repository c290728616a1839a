#include "nn/ops.h"

#include "ir/ops/einsum.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"

namespace wootz::nn {
namespace {

Term inverse_deviation(Term variance, double epsilon) {
  return 1 / compute(ir::Function::kSqrt, variance + epsilon);
}

}  // namespace

Term mean(Term x, Term axes, bool keep_axes) {
  return call(ir::kMean, {x, axes}, {{"keep_dims", keep_axes}});
}

Term matmul(Term a, Term b) {
  return call(ir::kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}

Term einsum(const std::string& equation, const Terms& operands) {
  return call(ir::kEinsum, operands, {{"equation", equation}});
}

Term softmax(Term x, bool log) { return call(ir::kSoftmax, x, {{"log", log}}); }

Term gather(Term x, Term ids, int64_t axis) {
  return call(ir::kGather, {x, ids, x.index(axis)}, {{"batch_dims", 0}});
}

Term squeeze(Term x, int64_t axis) { return call(ir::kSqueeze, {x, x.index(axis)}); }

Terms split(Term x, int64_t parts, int64_t axis) {
  return call_all(ir::kSplit, {x, x.indices({}), x.index(axis)}, {{"parts", parts}});
}

Term slice(Term x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  const auto entries = [&](int64_t before, int64_t last) {
    return x.indices(Dims(axis, before) + Dims{last});
  };
  return call(ir::kStridedSlice, {x, entries(0, start), entries(INT64_MAX, stop), entries(1, step)},
              ir::no_slice_masks());
}

Term random_uniform(Term seed, Term shape) {
  const Terms stream = call_all(ir::kRandomKey, seed);
  return call(ir::kRandomUniform, {stream[0], stream[1], shape});
}

Term random_normal(Term seed, Term shape) {
  const Terms stream = call_all(ir::kRandomKey, seed);
  return ir::random_normal(stream[0], stream[1], shape);
}

Term dropped(Term x, double rate, Term seed) {
  return select(random_uniform(seed, shape_of(x)) < rate, x.like(0), x * (1 / (1 - rate)));
}

Moments moments(Term x, Term axes, bool keep_axes) {
  return {mean(x, axes, keep_axes), call(ir::kVariance, {x, axes}, {{"keep_dims", keep_axes}})};
}

// Groups are made of the channels' own moments, so that every pass over x runs along whole rows of channels.
Moments group_moments(Term x, int64_t groups) {
  const Term size = compute(ir::Function::kFloorDivide, {size_along(x, 2), x.index(groups)});
  const Term shape = ir::concatenate({size_along(x, 0), x.indices({groups}), size}, 0);
  const auto over_group = [&](Term by_channel) {
    const Term means = mean(call(ir::kReshape, {by_channel, shape}), x.index(2), true);
    return reshaped_like(by_channel, call(ir::kBroadcastTo, {means, shape}));
  };
  const Moments own = moments(x, x.index(1), true);
  const Term centre = over_group(own.mean);
  return {centre, over_group(own.variance + square(own.mean - centre))};
}

Term standardized(Term x, Term axes, double epsilon) {
  const Moments own = moments(x, axes, true);
  return (x - own.mean) * inverse_deviation(own.variance, epsilon);
}

Term normalized(Term x, const Moments& moments, Term scale, Term offset, double epsilon) {
  return (x - moments.mean) * (inverse_deviation(moments.variance, epsilon) * scale) + offset;
}

}  // namespace wootz::nn

#include "ir/ops/random.h"

#include <numbers>

#include "base/error.h"
#include "base/philox.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"

namespace wootz::ir {
namespace {

DTypes key_dtypes(const Call& call) {
  call.require_index(0);
  return {DType::kUint64, DType::kUint64};
}

Shapes key_shapes(const Call& call) {
  require(call.shape(0) == Shape{2}, "the seed must have shape [2], not ", call.shape(0));
  return {Shape{1}, Shape{2}};
}

void key_reference(const Attributes&, Operands operands, Results results) {
  const Dims seed = operands[0].indices();
  const Philox stream = Philox::from_seed(seed[0], seed[1]);
  *results[0].data<uint64_t>() = stream.key;
  std::ranges::copy(stream.counter, results[1].data<uint64_t>());
}

DTypes uniform_dtypes(const Call& call) {
  call.require_dtype(0, DType::kUint64);
  call.require_dtype(1, DType::kUint64);
  if (call.size() > 2) call.require_index(2);
  return {DType::kFloat32};
}

Values lower_uniform(Builder& builder, const Call& call) {
  return {builder.add(kPhiloxUniform, {call[0], call[1]}, {{"shape", builder.evaluate_vector(call[2])}})};
}

Shapes uniform_shapes(const Call& call) {
  require(call.shape(0) == Shape{1} && call.shape(1).rank() == 1 && call.shape(1)[0] >= 2,
          "the key and the counter must have shapes [1] and [2], not ", call.shape(0), " and ",
          call.shape(1));
  return {call.get<Shape>("shape")};
}

void uniform_reference(const Attributes&, Operands operands, Results results) {
  const uint64_t* counter = operands[1].data<uint64_t>();
  const Philox stream{*operands[0].data<uint64_t>(), {counter[0], counter[1]}};
  for (int64_t i = 0; i < results[0].count(); ++i) {
    results[0].data<float>()[i] = Philox::to_uniform(stream.block(i / 4)[i % 4]);
  }
}

}  // namespace

// Box and Muller's transform makes two draws of each two uniform ones.
Term random_normal(Term key, Term counter, Term shape) {
  using enum Function;
  constexpr double kLeastDraw = 1e-7;
  const Term count = reduce(kMultiply, cast(shape, DType::kInt64), shape.index(0), true);
  const Term pairs = compute(kFloorDivide, {count + 1, count.like(2)});
  const Term draws = call(kRandomUniform, {key, counter, concatenate({pairs, shape.indices({2})}, 0)});
  const Terms halves = call_all(kSplit, {draws, shape.indices({}), shape.index(1)}, {{"parts", 2}});
  const Term radius =
      compute(kSqrt, compute(kLog, compute(kMaximum, {halves[0], draws.like(kLeastDraw)})) * -2);
  const Term angle = halves[1] * (2 * std::numbers::pi);
  const Term both = concatenate({compute(kSin, angle) * radius, compute(kCos, angle) * radius}, 1);
  return call(kReshape, {call(kSlice, {reshape(both, {-1}), shape.indices({0}), count}), shape});
}

const Op kRandomKey = {.name = "random_key",
                       .operands = 1,
                       .dtypes = key_dtypes,
                       .shapes = key_shapes,
                       .reference = key_reference};

const Op kRandomUniform = {.name = "random_uniform",
                           .operands = 3,
                           .static_operands = 1,
                           .dtypes = uniform_dtypes,
                           .lower = lower_uniform};

const Op kPhiloxUniform = {
    .name = "philox_uniform",
    .operands = 2,
    .dtypes = uniform_dtypes,
    .shapes = uniform_shapes,
    .reference = uniform_reference,
};

}  // namespace wootz::ir

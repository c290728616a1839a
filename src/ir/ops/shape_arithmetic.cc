#include "ir/ops/shape_arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ir/ops/control.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

Value index_vector(Builder& builder, DType dtype, const Dims& values) {
  return builder.constant(Tensor::of_indices(dtype, {values.rank()}, values));
}

DTypes shape_of_dtypes(const Call& call) {
  const auto dtype = call.get<DType>("dtype");
  require(is_index(dtype), "a shape is int32 or int64, not ", dtype);
  return {dtype};
}

Values lower_shape_of(Builder& builder, const Call& call) {
  return {index_vector(builder, call.get<DType>("dtype"), call.shape(0))};
}

DTypes range_dtypes(const Call& call) {
  require(is_number(call.dtype(0)), "there is no range of ", call.dtype(0));
  for (int i = 1; i < call.size(); ++i) call.require_dtype(i, call.dtype(0));
  return {call.dtype(0)};
}

float range_length(float start, float limit, float step) { return std::ceil((limit - start) / step); }

// Unsigned, since two integers may be further apart than the largest.
uint64_t range_length(int64_t start, int64_t limit, int64_t step) {
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  return start == limit ? 0 : (distance(start, limit) - 1) / distance(0, step) + 1;
}

template <typename T>
Tensor make_range(T start, T limit, T step) {
  require(step > 0 ? start <= limit : step < 0 && start >= limit, "the step ", step, " does not lead from ",
          start, " to ", limit);
  using Bound = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  using Exact = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const Exact count = range_length(Bound{start}, Bound{limit}, Bound{step});
  require(count <= static_cast<Exact>(kMaxCount), "the range from ", start, " to ", limit, " is too long");
  Tensor range(dtype_of<T>(), {static_cast<int64_t>(count)});
  for (int64_t i = 0; i < range.count(); ++i) {
    range.data<T>()[i] =
        static_cast<T>(static_cast<Exact>(start) + static_cast<Exact>(i) * static_cast<Exact>(step));
  }
  return range;
}

Values lower_range(Builder& builder, const Call& call) {
  const auto range = [&]<typename T>(T) {
    std::array<T, 3> bounds{};
    for (int i = 0; i < 3; ++i) {
      require(call.shape(i).count() == 1, "a range's bounds must be scalars, not of shape ", call.shape(i));
      bounds[i] = *builder.evaluate(call[i]).data<T>();
    }
    return Values{builder.constant(make_range(bounds[0], bounds[1], bounds[2]))};
  };
  if (call.dtype(0) == DType::kFloat32) return range(float{});
  return call.dtype(0) == DType::kInt32 ? range(int32_t{}) : range(int64_t{});
}

Values lower_broadcast_shapes(Builder& builder, const Call& call) {
  const Shape shape = broadcast_shapes(builder.evaluate_vector(call[0]), builder.evaluate_vector(call[1]));
  return {index_vector(builder, call.dtype(0), shape)};
}

Values lower_broadcast_axes(Builder& builder, const Call& call) {
  const std::array shapes = {builder.evaluate_vector(call[0]), builder.evaluate_vector(call[1])};
  const Shape whole = broadcast_shapes(shapes[0], shapes[1]);
  Values results;
  for (const Shape& shape : shapes) {
    const Shape padded = Shape(whole.size() - shape.size(), 1) + shape;
    Dims axes;
    for (int64_t axis = 0; axis < whole.rank() && shapes[0] != shapes[1]; ++axis) {
      if (padded[axis] == 1) axes.push_back(axis);
    }
    results.push_back(index_vector(builder, call.dtype(0), axes));
  }
  return results;
}

Values lower_same_shape(Builder&, const Call& call) {
  for (int i = 1; i < call.size(); ++i) {
    require(call.shape(i) == call.shape(0), "the shapes ", call.shape(0), " and ", call.shape(i),
            " must be equal");
  }
  return {call[0]};
}

Values lower_rank_within(Builder&, const Call& call) {
  const Shape shape = call.shape(0);
  const auto lowest = call.get<int64_t>("lowest");
  const auto highest = call.get<int64_t>("highest");
  require(shape.rank() >= lowest, "the input ", shape, " must have at least ", lowest, " axes");
  require(shape.rank() <= highest, "the input ", shape, " must have at most ", highest, " axes");
  return {call[0]};
}

DTypes check_dtypes(const Call& call) {
  call.require_dtype(0, DType::kBool);
  call.require_dtype(1, DType::kInt64);
  return {};
}

Values lower_check(Builder& builder, const Call& call) {
  if (is_true(builder.evaluate(call[0]))) return {};
  const Dims values = builder.evaluate_vector(call[1]);
  std::string message;
  int64_t at = 0;
  for (const char letter : call.get<std::string>("message")) {
    if (letter != kValueMark) {
      message += letter;
      continue;
    }
    require(at < values.rank() && 0 <= values[at] && values[at] < values.rank() - at, "the values ", values,
            " do not fit the message");
    const int64_t end = at + 1 + values[at];
    message += text(values.slice(at + 1, end));
    at = end;
  }
  fail(ErrorCode::kInvalidArgument, message);
}

}  // namespace

const Op kShapeOf = {.name = "shape_of", .operands = 1, .dtypes = shape_of_dtypes, .lower = lower_shape_of};

const Op kRange = {
    .name = "range", .operands = 3, .static_operands = 3, .dtypes = range_dtypes, .lower = lower_range};

const Op kBroadcastShapes = {
    .name = "broadcast_shapes",
    .operands = 2,
    .static_operands = 2,
    .dtypes = moves_first_operand<2>,
    .lower = lower_broadcast_shapes,
};

const Op kBroadcastAxes = {
    .name = "broadcast_axes",
    .operands = 2,
    .static_operands = 2,
    .dtypes = [](const Call& call) { return DTypes(2, moves_first_operand<2>(call)[0]); },
    .lower = lower_broadcast_axes,
};

const Op kSameShape = {.name = "same_shape",
                       .dtypes = moves_first_operand<0>,
                       .lower = lower_same_shape,
                       .gradient = pass_cotangent};

const Op kRankWithin = {.name = "rank_within",
                        .operands = 1,
                        .dtypes = moves_first_operand<0>,
                        .lower = lower_rank_within,
                        .gradient = pass_cotangent};

const Op kCheck = {
    .name = "check", .operands = 2, .static_operands = 2, .dtypes = check_dtypes, .lower = lower_check};

}  // namespace wootz::ir

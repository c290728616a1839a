#include "ir/ops/reduction.h"

#include "base/error.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

using enum Function;

DTypes reduce_dtypes(const Call& call) {
  const auto function = call.get<Function>("function");
  const bool on_numbers =
      function == kAdd || function == kMultiply || function == kMaximum || function == kMinimum;
  const bool on_bools = function == kAnd || function == kOr;
  require(call.dtype(0) == DType::kBool ? on_bools : on_numbers && is_number(call.dtype(0)),
          "there is no reduction of ", call.dtype(0), " by ", function);
  if (call.size() > 1) call.require_index(1);
  return {call.dtype(0)};
}

Shape around(const Shape& shape, int64_t first, int64_t last) {
  return {shape.count(0, first), shape.count(first, last), shape.count(last, shape.rank())};
}

// One primitive for each run of neighbouring axes, outermost first: that one reads whole rows at a time.
Values lower_reduce(Builder& builder, const Call& call) {
  Shape shape = call.shape(0);
  const Dims axes = builder.evaluate_indices(call[1]);
  std::vector<bool> reduced(shape.size());
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, shape.rank());
    require(!reduced[axis], "the axes ", axes, " name axis ", axis, " more than once");
    reduced[axis] = true;
  }
  Value x = call[0];
  for (int64_t first = 0, last = 0; first < shape.rank(); first = last + 1) {
    last = first;
    while (last < shape.rank() && (reduced[last] || shape[last] == 1)) ++last;
    if (shape.count(first, last) == 1) continue;
    x = builder.add(kReduceMiddle, {alias(builder, x, around(shape, first, last))},
                    {{"function", call.get<Function>("function")}});
    std::fill(shape.begin() + first, shape.begin() + last, 1);
  }
  Shape result;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (!reduced[axis] || call.get<bool>("keep_dims")) result.push_back(shape[axis]);
  }
  return {alias(builder, x, result)};
}

DTypes mean_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  return moves_first_operand<1>(call);
}

Values lower_mean(Builder& builder, const Call& call) {
  const Value sum =
      builder.add(kReduce, call.operands(), {{"function", kAdd}, {"keep_dims", call.get<bool>("keep_dims")}});
  const int64_t length = call.shape(0).count() / std::max<int64_t>(builder.graph().count(sum), 1);
  if (length == 1) return {sum};
  return {apply(builder, kDivide, {sum, builder.scalar(DType::kFloat32, static_cast<double>(length))})};
}

Values lower_variance(Builder& builder, const Call& call) {
  const Value mean = builder.add(kMean, call.operands(), {{"keep_dims", true}});
  const Value centred = apply(builder, kSubtract, {call[0], mean});
  return {builder.add(kMean, {apply(builder, kMultiply, {centred, centred}), call[1]}, call.attributes())};
}

Values lower_sum_to(Builder& builder, const Call& call) {
  const Shape from = call.shape(0);
  const Shape shape = builder.evaluate_vector(call[1]);
  require(broadcast_shapes(from, shape) == from, "cannot sum ", from, " to ", shape);
  const Shape padded = Shape(from.size() - shape.size(), 1) + shape;
  Dims axes;
  for (int64_t axis = 0; axis < from.rank(); ++axis) {
    if (padded[axis] != from[axis]) axes.push_back(axis);
  }
  if (axes.empty()) return {alias(builder, call[0], shape)};
  const Value sum =
      builder.add(kReduce, {call[0], builder.indices(axes)}, {{"function", kAdd}, {"keep_dims", false}});
  return {alias(builder, sum, shape)};
}

Values lower_unreduce(Builder& builder, const Call& call) {
  const Shape shape = builder.evaluate_vector(call[1]);
  Shape kept = shape;
  for (const int64_t axis : builder.evaluate_indices(call[2])) kept[normalize_axis(axis, shape.rank())] = 1;
  return {broadcast(builder, alias(builder, call[0], kept), shape)};
}

Shapes middle_shapes(const Call& call) {
  const Shape shape = call.shape(0);
  require(shape.rank() == 3, "the input ", shape, " must have 3 axes");
  return {{shape[0], shape[2]}};
}

// Calls `visit(position, element)` for each position of the result; `element(k)` reads along the middle axis.
template <typename T, typename Visitor>
void for_each_line(const Tensor& x, const Visitor& visit) {
  const int64_t length = x.shape()[1];
  const int64_t inner = x.shape()[2];
  for (int64_t position = 0; position < x.shape()[0] * inner; ++position) {
    const int64_t first = position / inner * length * inner + position % inner;
    visit(position, [&](int64_t k) { return x.data<T>()[first + k * inner]; });
  }
}

void reduce_reference(const Attributes& attributes, Operands operands, Results results) {
  const auto function = attributes.get<Function>("function");
  visit_dtype(operands[0].dtype(), [&]<typename T>(T) {
    for_each_line<T>(operands[0], [&](int64_t position, const auto& element) {
      auto total = static_cast<Wide<T>>(identity_of<T>(function));
      for (int64_t k = 0; k < operands[0].shape()[1]; ++k) {
        total = evaluate(function, total, static_cast<Wide<T>>(element(k)));
      }
      results[0].data<T>()[position] = static_cast<T>(total);
    });
  });
}

DTypes locate_dtypes(const Call& call) {
  const auto function = call.get<Function>("function");
  require(function == kMaximum || function == kMinimum, "cannot locate the ", function);
  reduce_dtypes(call);
  return {DType::kInt64};
}

DTypes arg_extreme_dtypes(const Call& call) {
  locate_dtypes(call);
  require(is_index(call.get<DType>("dtype")), "a position is int32 or int64, not ", call.get<DType>("dtype"));
  return {call.get<DType>("dtype")};
}

Values lower_arg_extreme(Builder& builder, const Call& call) {
  const Shape shape = call.shape(0);
  const int64_t axis = normalize_axis(builder.evaluate_index(call[1]), shape.rank());
  require(shape[axis] > 0, "Reduction axis ", axis, " is empty in shape ", shape);
  const Value positions =
      builder.add(kLocateExtreme, {alias(builder, call[0], around(shape, axis, axis + 1))},
                  {{"function", call.get<Function>("function")}});
  return {cast(builder, alias(builder, positions, shape.slice(0, axis) + shape.slice(axis + 1, shape.rank())),
               call.get<DType>("dtype"))};
}

void locate_reference(const Attributes& attributes, Operands operands, Results results) {
  const auto function = attributes.get<Function>("function");
  visit_dtype(operands[0].dtype(), [&]<typename T>(T) {
    for_each_line<T>(operands[0], [&](int64_t position, const auto& element) {
      T best = identity_of<T>(function);
      int64_t& place = results[0].data<int64_t>()[position] = 0;
      for (int64_t k = 0; k < operands[0].shape()[1]; ++k) {
        if (function == kMaximum ? element(k) > best : element(k) < best) {
          best = element(k);
          place = k;
        }
      }
    });
  });
}

// Repeats what has an element for each of the node's results, to the shape of its operand.
Term unreduce(const Pullback& node, Term reduced) {
  return call(kUnreduce, {reduced, shape_of(node[0]), node[1]});
}

// The cotangent of each term of a mean.
Term share_of_mean(const Pullback& node) {
  const Term results = count_of(node.result());
  const Term length =
      compute(kFloorDivide, {count_of(node[0]), compute(kMaximum, {results, results.like(1)})});
  return node.cotangent() / cast(length, DType::kFloat32);
}

void reduce_gradient(Pullback& node) {
  const auto function = node.get<Function>("function");
  const Term x = node[0], dy = node.cotangent();
  const auto total = [&](Function by, Term terms) {
    return reduce(by, terms, node[1], node.get<bool>("keep_dims"));
  };
  if (function == kAdd) {
    node.give(0, unreduce(node, dy));
  } else if (function == kMultiply) {
    // The product of the other factors is 0 if one of them is, and is otherwise found by division.
    const Term is_zero = cast(compute(kEqual, {x, x.like(0)}), DType::kFloat32);
    const Term factors = x + is_zero;
    const Term others = unreduce(node, dy * total(kMultiply, factors)) / factors;
    node.give(0, select(unreduce(node, total(kAdd, is_zero)) > is_zero, x.like(0), others));
  } else {
    // Ties share alike.
    const Term wins = cast(compute(kEqual, {x, unreduce(node, node.result())}), DType::kFloat32);
    node.give(0, wins * unreduce(node, dy / total(kAdd, wins)));
  }
}

void mean_gradient(Pullback& node) { node.give(0, unreduce(node, share_of_mean(node))); }

// What would pass through the mean sums to zero. Leaving it out spares a norm's gradient a pass over memory.
void variance_gradient(Pullback& node) {
  const Term centred = node[0] - call(kMean, node.operands(), {{"keep_dims", true}});
  node.give(0, centred * unreduce(node, share_of_mean(node) * 2));
}

void sum_to_gradient(Pullback& node) {
  node.give(0, call(kBroadcastTo, {node.cotangent(), shape_of(node[0])}));
}

void unreduce_gradient(Pullback& node) {
  node.give(0, reshaped_like(node[0], reduce(kAdd, node.cotangent(), node[2])));
}

}  // namespace

const Op kReduce = {.name = "reduce",
                    .operands = 2,
                    .static_operands = 1,
                    .dtypes = reduce_dtypes,
                    .lower = lower_reduce,
                    .gradient = reduce_gradient};

const Op kMean = {.name = "mean",
                  .operands = 2,
                  .static_operands = 1,
                  .dtypes = mean_dtypes,
                  .lower = lower_mean,
                  .gradient = mean_gradient};

const Op kVariance = {.name = "variance",
                      .operands = 2,
                      .static_operands = 1,
                      .dtypes = mean_dtypes,
                      .lower = lower_variance,
                      .gradient = variance_gradient};

const Op kSumTo = {.name = "sum_to",
                   .operands = 2,
                   .static_operands = 1,
                   .dtypes = mean_dtypes,
                   .lower = lower_sum_to,
                   .gradient = sum_to_gradient};

const Op kUnreduce = {.name = "unreduce",
                      .operands = 3,
                      .static_operands = 2,
                      .dtypes = moves_first_operand<2>,
                      .lower = lower_unreduce,
                      .gradient = unreduce_gradient};

const Op kArgExtreme = {
    .name = "arg_extreme",
    .operands = 2,
    .static_operands = 1,
    .dtypes = arg_extreme_dtypes,
    .lower = lower_arg_extreme,
};

const Op kReduceMiddle = {
    .name = "reduce_middle",
    .operands = 1,
    .dtypes = reduce_dtypes,
    .shapes = middle_shapes,
    .reference = reduce_reference,
};

const Op kLocateExtreme = {
    .name = "locate_extreme",
    .operands = 1,
    .dtypes = locate_dtypes,
    .shapes = middle_shapes,
    .reference = locate_reference,
};

}  // namespace wootz::ir

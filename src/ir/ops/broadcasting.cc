#include "ir/ops/broadcasting.h"

#include "base/error.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// The type of the last two operands, which `function` must take.
DType pair_dtype(const Call& call, Function function) {
  const DType dtype = call.dtype(call.size() - 1);
  require(info(function).accepts(dtype), function, " does not take ", dtype);
  call.require_dtype(call.size() - 2, dtype);
  return dtype;
}

Values lower_add_along_last_axis(Builder& builder, const Call& call) {
  const Shape shape = call.shape(0);
  require(!shape.empty() && call.shape(1) == Shape{shape.back()}, "the vector ", call.shape(1),
          " must be as long as the last axis of ", shape);
  return {apply(builder, Function::kAdd, call.operands())};
}

DTypes select_rows_dtypes(const Call& call) {
  call.require_dtype(0, DType::kBool);
  return {pair_dtype(call, Function::kSelect)};
}

Values lower_select_rows(Builder& builder, const Call& call) {
  const Shape condition = call.shape(0);
  const Shape shape = call.shape(1);
  require(call.shape(2) == shape, "the choices ", shape, " and ", call.shape(2), " must have one shape");
  require(condition.empty() || condition == shape || (!shape.empty() && condition == Shape{shape[0]}),
          "the condition ", condition, " must be a scalar, or match the choices ", shape, " or their rows");
  const Value spread = alias(builder, call[0], condition + Shape(shape.rank() - condition.rank(), 1));
  return {apply(builder, Function::kSelect, {spread, call[1], call[2]})};
}

DTypes compare_dtypes(const Call& call) {
  const auto function = call.get<Function>("function");
  require(function == Function::kEqual || function == Function::kNotEqual, function, " is not an equality");
  pair_dtype(call, function);
  return {DType::kBool};
}

Values lower_compare_any_shapes(Builder& builder, const Call& call) {
  const auto function = call.get<Function>("function");
  const Shape a = call.shape(0);
  const Shape b = call.shape(1);
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x != *y && *x != 1 && *y != 1)
      return {builder.scalar(DType::kBool, function == Function::kEqual ? 0 : 1)};
  }
  return {apply(builder, function, call.operands())};
}

void add_along_last_axis_gradient(Pullback& node) {
  node.give(0, node.cotangent());
  if (node.wants(1)) node.give(1, summed_like(node[1], node.cotangent()));
}

void select_rows_gradient(Pullback& node) {
  const Term zeros = filled_like(node.result(), 0);
  if (node.wants(1)) node.give(1, call(kSelectRows, {node[0], node.cotangent(), zeros}));
  if (node.wants(2)) node.give(2, call(kSelectRows, {node[0], zeros, node.cotangent()}));
}

}  // namespace

const Op kAddAlongLastAxis = {
    .name = "add_along_last_axis",
    .operands = 2,
    .dtypes = [](const Call& call) { return DTypes{pair_dtype(call, Function::kAdd)}; },
    .lower = lower_add_along_last_axis,
    .gradient = add_along_last_axis_gradient,
};

const Op kSelectRows = {.name = "select_rows",
                        .operands = 3,
                        .dtypes = select_rows_dtypes,
                        .lower = lower_select_rows,
                        .gradient = select_rows_gradient};

const Op kCompareAnyShapes = {
    .name = "compare_any_shapes", .operands = 2, .dtypes = compare_dtypes, .lower = lower_compare_any_shapes};

}  // namespace wootz::ir

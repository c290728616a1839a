#include "ir/term.h"

#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"

namespace wootz::ir {

using enum Function;

Values Terms::values() const {
  Values values;
  for (const Term term : *this) values.push_back(term.value);
  return values;
}

Terms call_all(const Op& op, const Terms& operands, Attributes attributes) {
  Builder* builder = operands.at(0).builder;
  Terms results;
  for (const Value value : builder->add_all(op, operands.values(), std::move(attributes))) {
    results.push_back({builder, value});
  }
  return results;
}

Term call(const Op& op, const Terms& operands, Attributes attributes) {
  return call_all(op, operands, std::move(attributes))[0];
}

Term compute(Function function, const Terms& operands) {
  return call(kApply, operands, {{"function", function}});
}

Term cast(Term x, DType dtype) { return {x.builder, ir::cast(*x.builder, x.value, dtype)}; }

Term select(Term condition, Term if_true, Term if_false) {
  return compute(kSelect, {condition, if_true, if_false});
}

Term reduce(Function function, Term x, Term axes, bool keep_dims) {
  return call(kReduce, {x, axes}, {{"function", function}, {"keep_dims", keep_dims}});
}

Term operator-(Term x) { return compute(kNegate, x); }
Term operator+(Term x, Term y) { return compute(kAdd, {x, y}); }
Term operator-(Term x, Term y) { return compute(kSubtract, {x, y}); }
Term operator*(Term x, Term y) { return compute(kMultiply, {x, y}); }
Term operator/(Term x, Term y) { return compute(kDivide, {x, y}); }
Term operator<(Term x, Term y) { return compute(kLess, {x, y}); }

Term zero_with(Term guard, Term result) {
  return select(compute(kEqual, {guard, guard.like(0)}), result.like(0), result);
}

Term shape_of(Term x, DType dtype) { return call(kShapeOf, x, {{"dtype", dtype}}); }

Term rank_of(Term x) { return reshape(shape_of(shape_of(x)), {}); }

Term reshape(Term x, const Dims& shape) { return call(kReshape, {x, x.indices(shape)}); }

Term filled_like(Term x, double number) { return call(kBroadcastTo, {x.like(number), shape_of(x)}); }

Term count_of(Term x) { return reduce(kMultiply, shape_of(x), x.index(0)); }

Term size_along(Term x, Term axis) {
  const Term place = compute(kFloorModulo, {reshape(cast(axis, DType::kInt64), {1}), rank_of(x)});
  return call(kSlice, {shape_of(x), place, x.indices({1})});
}

Term expand_dims(Term x, int64_t axis) { return call(kExpandDims, {x, x.index(axis)}); }

Term concatenate(Terms parts, int64_t axis) {
  parts.push_back(parts.at(0).index(axis));
  return call(kConcat, parts);
}

Term reshaped_like(Term other, Term x) { return call(kReshape, {x, shape_of(other)}); }
Term summed_like(Term other, Term x) { return call(kSumTo, {x, shape_of(other)}); }

Term axes_of(Term x, int64_t first, int64_t spared) {
  return call(kRange, {x.index(first), rank_of(x) - x.index(spared), x.index(1)});
}

Term with_rank(Term x, int64_t lowest, int64_t highest) {
  return call(kRankWithin, x, {{"lowest", lowest}, {"highest", highest}});
}

Term with_shape_of(Term other, Term x) { return call(kSameShape, {x, other}); }

}  // namespace wootz::ir

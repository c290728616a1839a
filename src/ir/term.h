#pragma once

#include <cstdint>
#include <vector>

#include "ir/builder.h"
#include "ir/ops/function.h"

// Notation for graphs, so that their makers read as formulas.
namespace wootz::ir {

// A value of the graph being built.
struct Term {
  DType dtype() const { return builder->dtype(value); }

  // Constants of the same graph: a scalar of this term's type, an int64 scalar, an int64 vector.
  Term like(double number) const { return {builder, builder->scalar(dtype(), number)}; }
  Term index(int64_t number) const { return {builder, builder->index(number)}; }
  Term indices(const Dims& numbers) const { return {builder, builder->indices(numbers)}; }

  Builder* builder;
  Value value;
};

class Terms : public std::vector<Term> {
 public:
  using std::vector<Term>::vector;
  Terms(Term only) : std::vector<Term>{only} {}  // NOLINT(google-explicit-constructor)

  Values values() const;
};

// Any op, on at least one operand.
Terms call_all(const Op& op, const Terms& operands, Attributes attributes = {});
Term call(const Op& op, const Terms& operands, Attributes attributes = {});

Term compute(Function function, const Terms& operands);
Term cast(Term x, DType dtype);
Term select(Term condition, Term if_true, Term if_false);
Term reduce(Function function, Term x, Term axes, bool keep_dims = false);

Term operator-(Term x);
Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
Term operator<(Term x, Term y);
inline Term operator>(Term x, Term y) { return y < x; }

inline Term operator+(Term x, double y) { return x + x.like(y); }
inline Term operator-(Term x, double y) { return x - x.like(y); }
inline Term operator-(double x, Term y) { return y.like(x) - y; }
inline Term operator*(Term x, double y) { return x * x.like(y); }
inline Term operator/(Term x, double y) { return x / x.like(y); }
inline Term operator/(double x, Term y) { return y.like(x) / y; }
inline Term operator<(Term x, double y) { return x < x.like(y); }
inline Term operator>(Term x, double y) { return x > x.like(y); }

inline Term square(Term x) { return x * x; }

// `result`, but zero wherever `guard` is, even if `result` is NaN there.
Term zero_with(Term guard, Term result);

Term shape_of(Term x, DType dtype = DType::kInt64);
Term rank_of(Term x);  // An int64 scalar.
Term reshape(Term x, const Dims& shape);
Term filled_like(Term x, double number);
Term count_of(Term x);  // An int64 scalar.

// The size of one axis, which may count from the last, as an int64 [1].
Term size_along(Term x, Term axis);
inline Term size_along(Term x, int64_t axis) { return size_along(x, x.index(axis)); }

Term expand_dims(Term x, int64_t axis);
Term concatenate(Terms parts, int64_t axis);

// These give `x` the shape of `other`: with the same elements, and by summing what a broadcast has repeated.
Term reshaped_like(Term other, Term x);
Term summed_like(Term other, Term x);

// The axes of `x` from `first`, leaving out the last `spared`.
Term axes_of(Term x, int64_t first, int64_t spared);

// These give `x`, and make the graph reject other shapes.
Term with_rank(Term x, int64_t lowest, int64_t highest);
inline Term with_rank(Term x, int64_t rank) { return with_rank(x, rank, rank); }
Term with_shape_of(Term other, Term x);

}  // namespace wootz::ir

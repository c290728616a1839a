#include "ir/ops/trigonometry.h"

#include <numbers>

namespace wootz::ir {
namespace {

using enum Function;

// Past this, x² + 1 is x² to a float.
constexpr double kHuge = 1e9;

Term root(Term x) { return compute(kSqrt, x); }
Term magnitude(Term x) { return compute(kAbs, x); }

// Also for zeros.
Term is_negative(Term x) { return compute(kBits, x) < 0; }
Term with_sign_of(Term x, Term size) { return select(is_negative(x), -size, size); }

// e^x / 2, which is a float for longer than e^x is.
Term half_exp(Term x) {
  const Term factor = compute(kExp, x * 0.5);
  return factor * 0.5 * factor;
}

// log(1 + excess), where 1 + excess is about 2 x if x is huge.
Term area(Term x, Term excess) {
  return compute(kLog1p, select(x > kHuge, x, excess)) +
         select(x > kHuge, x.like(std::numbers::ln2), x.like(0));
}

}  // namespace

Term tangent(Term x) { return compute(kSin, x) / compute(kCos, x); }
Term arc_sine(Term x) { return compute(kAtan, x / root((1 - x) * (x + 1))); }
Term arc_cosine(Term x) { return compute(kAtan, root(1 - x) / root(x + 1)) * 2; }
Term area_cosine(Term x) { return area(x, x - 1 + root(x - 1) * root(x + 1)); }

Term hyperbolic_sine(Term x) {
  const Term size = magnitude(x);
  const Term grown = compute(kExpm1, size);
  return with_sign_of(x, select(grown > kHuge, half_exp(size), (grown + grown / (grown + 1)) * 0.5));
}

Term hyperbolic_cosine(Term x) {
  const Term half = half_exp(magnitude(x));
  return half + 0.25 / half;
}

Term area_sine(Term x) {
  const Term size = magnitude(x);
  return with_sign_of(x, area(size, size + square(x) / (root(square(x) + 1) + 1)));
}

Term area_tangent(Term x) {
  const Term size = magnitude(x);
  return with_sign_of(x, compute(kLog1p, size * 2 / (1 - size)) * 0.5);
}

Term angle(Term y, Term x) {
  // Where both are zero or both infinite, the quotient alone would be NaN.
  const Term is_diagonal = compute(kEqual, {magnitude(y), magnitude(x)});
  const Term slope = select(is_diagonal, compute(kSign, magnitude(y)), magnitude(y / x));
  const Term acute = compute(kAtan, slope);
  return with_sign_of(y, select(is_negative(x), std::numbers::pi - acute, acute));
}

}  // namespace wootz::ir

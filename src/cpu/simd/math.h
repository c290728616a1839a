#pragma once

// Float functions on vectors, good to a few units in the last place, with NaN and infinity as in <cmath>.
// The polynomials are minimax fits of the relative error on the stated ranges.

#include <limits>
#include <numbers>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA::math {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// ln 2 in two parts; the first is short, so that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

// The coefficients come lowest power first.
template <typename... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// Unlike hn::Max and hn::Min, these keep a NaN in `x` on every processor.
HWY_INLINE Vector at_least(Vector x, float bound) {
  return hn::IfThenElse(x < splat(bound), splat(bound), x);
}
HWY_INLINE Vector at_most(Vector x, float bound) { return hn::IfThenElse(x > splat(bound), splat(bound), x); }

// e^x = (1 + fraction) * first * second. Two powers of two, since one would overflow before the result does.
struct ExpParts {
  Vector fraction, first, second;
};

HWY_INLINE ExpParts split_exp(Vector x) {
  x = at_most(at_least(x, -104.0F), 89.0F);
  const VectorOf<int32_t> exponent = hn::NearestInt(x * splat(std::numbers::log2e_v<float>));
  const Vector n = hn::ConvertTo(kFloats, exponent);
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));  // In ±0.35.
  const Vector tail = polynomial(r, 0.49999998F, 0.166665387F, 0.041667221F, 0.00836717326F, 0.00138823971F);
  const auto power_of_two = [](VectorOf<int32_t> power) HWY_ATTR {
    return hn::BitCast(kFloats, hn::ShiftLeft<23>(power + splat(127)));
  };
  const VectorOf<int32_t> half = hn::ShiftRight<1>(exponent);
  return {hn::MulAdd(r * r, tail, r), power_of_two(half), power_of_two(exponent - half)};
}

HWY_INLINE Vector exp(Vector x) {
  const ExpParts parts = split_exp(x);
  return hn::MulAdd(parts.fraction, parts.first, parts.first) * parts.second;
}

// The same for x <= 0 or NaN, at half the cost. Below e^-87 it gives zero.
HWY_INLINE Vector exp_of_nonpositive(Vector x) {
  // Adding this rounds to a whole number, and leaves it in the low bits with an exponent's bias.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vector n = rounded - rounder;
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const Vector near =
      polynomial(r, 1.0F, 0.999999707F, 0.49999149F, 0.166676365F, 0.0418979991F, 0.00829032248F);
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(Tag<int32_t>(), rounded)));
  return hn::IfThenZeroElse(x < splat(-87.0F), near * scale);
}

HWY_INLINE Vector expm1(Vector x) {
  const ExpParts parts = split_exp(x);
  const Vector scale = parts.first * parts.second;
  return hn::IfThenElse(x > splat(80.0F), hn::MulAdd(parts.fraction, parts.first, parts.first) * parts.second,
                        hn::MulAdd(parts.fraction, scale, scale - splat(1.0F)));
}

HWY_INLINE Vector log(Vector x) {
  // x = m 2^n with m in [1/√2, √2), and log m = 2 atanh s.
  const VectorOf<int32_t> bits = hn::BitCast(Tag<int32_t>(), x);
  const VectorOf<int32_t> exponent = hn::ShiftRight<23>(bits - splat(0x3f3504f3));
  const Vector m = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent));
  const Vector n = hn::ConvertTo(kFloats, exponent);
  const Vector s = (m - splat(1.0F)) / (m + splat(1.0F));
  const Vector tail = s * s * s * polynomial(s * s, 0.666667765F, 0.39977527F, 0.298721529F);
  const Vector result = hn::MulAdd(n, splat(kLn2High), s + s + hn::MulAdd(n, splat(kLn2Low), tail));
  const Vector not_positive =
      hn::IfThenElse(x == splat(0.0F), splat(-kInfinity), splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(x > splat(0.0F), hn::IfThenElse(x == splat(kInfinity), x, result), not_positive);
}

HWY_INLINE Vector log1p(Vector x) {
  // The quotient undoes the rounding of 1 + x.
  const Vector sum = x + splat(1.0F);
  return hn::IfThenElse(hn::Or(sum == splat(1.0F), sum == splat(kInfinity)), x,
                        log(sum) * (x / (sum - splat(1.0F))));
}

HWY_INLINE Vector tanh(Vector x) {
  // A rational function on [-8, 8]; beyond that, tanh is within 3e-7 of ±1.
  const Vector square = x * x;
  const Vector above =
      polynomial(square, 1.0F, 0.134467951F, 0.00357431305F, 2.19391199e-05F, 1.52924552e-08F);
  const Vector below =
      polynomial(square, 1.0F, 0.467801244F, 0.0261748028F, 0.000341571816F, 8.54769195e-07F);
  return hn::IfThenElse(square > splat(64.0F), hn::CopySignToAbs(splat(1.0F), x), x * above / below);
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0.0F), small, splat(1.0F)) / (splat(1.0F) + small);
}

HWY_INLINE Vector softplus(Vector x) { return at_least(x, 0.0F) + log1p(exp(hn::Neg(hn::Abs(x)))); }

HWY_INLINE Vector erfc(Vector x) {
  // erfc a = t P(t) e^(-a²), where t = 2 / (2 + a). Past 10.2 it is below every float.
  const Vector a = at_most(hn::Abs(x), 10.2F);
  const Vector t = splat(2.0F) / (splat(2.0F) + a);
  const Vector scaled =
      t * polynomial(t - splat(0.5F), 0.510791357F, 0.687160928F, 0.558942963F, 0.145743376F, -0.172019094F,
                     -0.102960749F, 0.0973226096F, 0.0465104938F, -0.0674910773F, 0.0116839677F);
  const Vector square = a * a;
  const Vector result = hn::NegMulAdd(hn::MulSub(a, a, square), scaled, scaled) * exp(hn::Neg(square));
  return hn::IfThenElse(x < splat(0.0F), splat(2.0F) - result, result);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector below_one = x * polynomial(x * x, 1.12837917F, -0.376126258F, 0.112835852F, -0.0268538131F,
                                          0.00518832957F, -0.00080102085F, 7.85390673e-05F);
  return hn::IfThenElse(hn::Abs(x) < splat(1.0F), below_one, hn::CopySign(splat(1.0F) - erfc(hn::Abs(x)), x));
}

}  // namespace wootz::cpu::WOOTZ_ISA::math
HWY_AFTER_NAMESPACE();

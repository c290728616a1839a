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

// Vectors that go through a function together, stage by stage. One alone is a single long chain of dependent
// steps, and the processor cannot look far enough ahead to overlap it with the next.
struct Bundle {
  static constexpr int kVectors = 4;
  static constexpr int64_t kCount = kVectors * kLanes;

  Vector at[kVectors];
};

HWY_INLINE Bundle load_bundle(const float* source) {
  return {{load(source), load(source + kLanes), load(source + 2 * kLanes), load(source + 3 * kLanes)}};
}

HWY_INLINE void store_bundle(const Bundle& bundle, float* target) {
  HWY_UNROLL(4)
  for (int i = 0; i < Bundle::kVectors; ++i) store(bundle.at[i], target + i * kLanes);
}

// One stage, on vectors or on bundles. A function of `V` takes either.
template <typename Stage, typename... Rest>
HWY_INLINE Vector each(const Stage& stage, Vector first, Rest... rest) {
  return stage(first, rest...);
}

template <typename Stage, typename... Rest>
HWY_INLINE Bundle each(const Stage& stage, const Bundle& first, const Rest&... rest) {
  return {{stage(first.at[0], rest.at[0]...), stage(first.at[1], rest.at[1]...),
           stage(first.at[2], rest.at[2]...), stage(first.at[3], rest.at[3]...)}};
}

// The coefficients come lowest power first.
template <typename V, typename... Rest>
HWY_INLINE V polynomial(V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return each([=](Vector) HWY_ATTR { return splat(first); }, x);
  } else {
    return each([=](Vector tail, Vector at) HWY_ATTR { return hn::MulAdd(tail, at, splat(first)); },
                polynomial(x, rest...), x);
  }
}

// Unlike hn::Max and hn::Min, these keep a NaN in `x` on every processor.
HWY_INLINE Vector at_least(Vector x, float bound) {
  return hn::IfThenElse(x < splat(bound), splat(bound), x);
}
HWY_INLINE Vector at_most(Vector x, float bound) { return hn::IfThenElse(x > splat(bound), splat(bound), x); }

// x = n ln 2 + rest, with n whole and the rest in ±0.35. Adding this rounds to n, and leaves n + 127 in the
// low bits, as an exponent has it.
inline constexpr float kRounder = 0x1.8p23F + 127;

template <typename V>
HWY_INLINE V rounded_power(V x) {
  return each([](Vector a)
                  HWY_ATTR { return hn::MulAdd(a, splat(std::numbers::log2e_v<float>), splat(kRounder)); },
              x);
}

template <typename V>
HWY_INLINE V rest_of(V x, V power) {
  const auto subtract = [](Vector a, Vector rounded) HWY_ATTR {
    const Vector n = rounded - splat(kRounder);
    return hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), a));
  };
  return each(subtract, x, power);
}

HWY_INLINE Vector power_of_two(VectorOf<int32_t> biased) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(biased));
}

// finish(x, fraction, first, second), where e^x = (1 + fraction) * first * second. Two powers of two, since
// one would overflow before the result does.
template <typename V, typename Finish>
HWY_INLINE V with_exp(V x, const Finish& finish) {
  const V bounded = each([](Vector a) HWY_ATTR { return at_most(at_least(a, -104.0F), 89.0F); }, x);
  const V powers = rounded_power(bounded);
  const V rests = rest_of(bounded, powers);
  const V tail = polynomial(rests, 0.49999998F, 0.166665387F, 0.041667221F, 0.00836717326F, 0.00138823971F);
  const auto last = [&](Vector a, Vector power, Vector r, Vector higher) HWY_ATTR {
    const VectorOf<int32_t> both = hn::BitCast(Tag<int32_t>(), power) + splat(127);
    const VectorOf<int32_t> half = hn::ShiftRight<1>(both);
    return finish(a, hn::MulAdd(r * r, higher, r), power_of_two(half), power_of_two(both - half));
  };
  return each(last, bounded, powers, rests, tail);
}

template <typename V>
HWY_INLINE V exp(V x) {
  return with_exp(x, [](Vector, Vector fraction, Vector first, Vector second)
                         HWY_ATTR { return hn::MulAdd(fraction, first, first) * second; });
}

template <typename V>
HWY_INLINE V expm1(V x) {
  return with_exp(x, [](Vector a, Vector fraction, Vector first, Vector second) HWY_ATTR {
    const Vector scale = first * second;
    return hn::IfThenElse(a > splat(80.0F), hn::MulAdd(fraction, first, first) * second,
                          hn::MulAdd(fraction, scale, scale - splat(1.0F)));
  });
}

// e^x for x <= 0 or NaN, at half the cost. Below e^-87 it gives zero.
template <typename V>
HWY_INLINE V exp_of_nonpositive(V x) {
  const V powers = rounded_power(x);
  const V near = polynomial(rest_of(x, powers), 1.0F, 0.999999707F, 0.49999149F, 0.166676365F, 0.0418979991F,
                            0.00829032248F);
  const auto scale = [](Vector a, Vector power, Vector value) HWY_ATTR {
    return hn::IfThenZeroElse(a < splat(-87.0F), value * power_of_two(hn::BitCast(Tag<int32_t>(), power)));
  };
  return each(scale, x, powers, near);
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

template <typename V>
HWY_INLINE V sigmoid(V x) {
  const auto divide = [](Vector a, Vector small) HWY_ATTR {
    return hn::IfThenElse(a < splat(0.0F), small, splat(1.0F)) / (splat(1.0F) + small);
  };
  return each(divide, x, exp_of_nonpositive(each([](Vector a) HWY_ATTR { return hn::Neg(hn::Abs(a)); }, x)));
}

HWY_INLINE Vector softplus(Vector x) { return at_least(x, 0.0F) + log1p(exp(hn::Neg(hn::Abs(x)))); }

// erfc |x| = t P(t) e^(-x²), where t = 2 / (2 + |x|). Past 10.2 it is below every float.
template <typename V>
HWY_INLINE V erfc_of_magnitude(V x) {
  const V a = each([](Vector y) HWY_ATTR { return at_most(hn::Abs(y), 10.2F); }, x);
  const V t = each([](Vector y) HWY_ATTR { return splat(2.0F) / (splat(2.0F) + y); }, a);
  const V bell = exp_of_nonpositive(each([](Vector y) HWY_ATTR { return hn::Neg(y * y); }, a));
  const V fit = polynomial(each([](Vector y) HWY_ATTR { return y - splat(0.5F); }, t), 0.510791357F,
                           0.687160928F, 0.558942963F, 0.145743376F, -0.172019094F, -0.102960749F,
                           0.0973226096F, 0.0465104938F, -0.0674910773F, 0.0116839677F);
  // This also undoes the rounding of x².
  const auto multiply = [](Vector y, Vector first, Vector second, Vector third) HWY_ATTR {
    const Vector scaled = first * second;
    return hn::NegMulAdd(hn::MulSub(y, y, y * y), scaled, scaled) * third;
  };
  return each(multiply, a, t, fit, bell);
}

template <typename V>
HWY_INLINE V erfc(V x) {
  return each([](Vector a, Vector tail)
                  HWY_ATTR { return hn::IfThenElse(a < splat(0.0F), splat(2.0F) - tail, tail); },
              x, erfc_of_magnitude(x));
}

template <typename V>
HWY_INLINE V erf(V x) {
  const V tails = erfc_of_magnitude(x);
  const V slopes = polynomial(each([](Vector a) HWY_ATTR { return a * a; }, x), 1.12837917F, -0.376126258F,
                              0.112835852F, -0.0268538131F, 0.00518832957F, -0.00080102085F, 7.85390673e-05F);
  const auto choose = [](Vector a, Vector slope, Vector tail) HWY_ATTR {
    return hn::IfThenElse(hn::Abs(a) < splat(1.0F), a * slope, hn::CopySign(splat(1.0F) - tail, a));
  };
  return each(choose, x, slopes, tails);
}

}  // namespace wootz::cpu::WOOTZ_ISA::math
HWY_AFTER_NAMESPACE();

// The element-wise routines for functions that only floats have.

#include "base/error.h"
#include "cpu/simd/math.h"
// Highway's own header needs hwy/highway.h first.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using enum ir::Function;

// For the rare vectors that hold arguments outside a fast routine's range.
HWY_NOINLINE Vector lane_by_lane(ir::Function function, Vector x, Vector y) {
  HWY_ALIGN float first[kLanes];
  HWY_ALIGN float second[kLanes];
  store(x, first);
  store(y, second);
  for (int64_t i = 0; i < kLanes; ++i)
    first[i] = static_cast<float>(ir::evaluate(function, double{first[i]}, second[i]));
  return load(first);
}

template <ir::Function kFunction>
HWY_INLINE Vector sinusoid(Vector x) {
  constexpr float kReducible = 1000;  // Highway's argument reduction loses accuracy farther out.
  if (!hn::AllTrue(kFloats, hn::Abs(x) < splat(kReducible))) return lane_by_lane(kFunction, x, x);
  return kFunction == kSin ? hn::Sin(kFloats, x) : hn::Cos(kFloats, x);
}

// In double precision, since an error in y log x is multiplied by its size.
HWY_INLINE Vector power(Vector x, Vector y) {
  if (!hn::AllTrue(kFloats, hn::And(hn::IsFinite(x), hn::IsFinite(y)))) return lane_by_lane(kPow, x, y);
  constexpr Tag<double> kDoubles;
  constexpr hn::Half<Tag<float>> kHalf;
  const auto magnitude = [&](auto base, auto exponent) HWY_ATTR {
    const auto logarithm =
        hn::PromoteTo(kDoubles, exponent) * hn::Log(kDoubles, hn::PromoteTo(kDoubles, base));
    return hn::DemoteTo(kHalf, hn::Exp(kDoubles, hn::Clamp(logarithm, splat(-200.0), splat(200.0))));
  };
  const Vector zero = splat(0.0F);
  const Vector base = hn::IfThenElse(x == zero, splat(1.0F), hn::Abs(x));
  Vector result = hn::Combine(kFloats, magnitude(hn::UpperHalf(kHalf, base), hn::UpperHalf(kHalf, y)),
                              magnitude(hn::LowerHalf(kHalf, base), hn::LowerHalf(kHalf, y)));
  result = hn::IfThenElse(hn::And(x == zero, y != zero), hn::IfThenElseZero(y < zero, splat(math::kInfinity)),
                          result);
  const Mask whole = hn::Floor(y) == y;
  const Mask odd = hn::And(whole, hn::Floor(y * splat(0.5F)) != y * splat(0.5F));
  return hn::IfThenElse(hn::AndNot(whole, x < zero), hn::NaN(kFloats),
                        hn::IfThenElse(odd, hn::CopySign(result, x), result));
}

HWY_INLINE Vector arctangent(Vector x) { return hn::Atan(kFloats, x); }
HWY_INLINE Vector round_down(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector round_upward(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector round_to_even(Vector x) { return hn::Round(x); }

template <Vector (*kFunction)(Vector)>
void map(const void* first, const void*, const void*, void* result, int64_t count) {
  transform(
      static_cast<float*>(result), count, [](Vector x) HWY_ATTR { return kFunction(x); },
      static_cast<const float*>(first));
}

template <math::Bundle (*kOnBundle)(math::Bundle), Vector (*kOnVector)(Vector)>
HWY_FLATTEN void map_bundles(const void* first, const void*, const void*, void* result, int64_t count) {
  const auto* x = static_cast<const float*>(first);
  auto* y = static_cast<float*>(result);
  int64_t i = 0;
  for (; i + math::Bundle::kCount <= count; i += math::Bundle::kCount) {
    math::store_bundle(kOnBundle(math::load_bundle(x + i)), y + i);
  }
  for (; i + kLanes <= count; i += kLanes) store(kOnVector(load(x + i)), y + i);
  if (i < count) store_first(kOnVector(load_first(x + i, count - i, 1.0F)), y + i, count - i);
}

void map_power(const void* first, const void* second, const void*, void* result, int64_t count) {
  transform(
      static_cast<float*>(result), count, [](Vector x, Vector y) HWY_ATTR { return power(x, y); },
      static_cast<const float*>(first), static_cast<const float*>(second));
}

}  // namespace

MapRoutine find_math_map(ir::Function function) {
  switch (function) {
    case kExp: return map_bundles<math::exp, math::exp>;
    case kExpm1: return map_bundles<math::expm1, math::expm1>;
    case kLog: return map<math::log>;
    case kLog1p: return map<math::log1p>;
    case kTanh: return map<math::tanh>;
    case kSigmoid: return map_bundles<math::sigmoid, math::sigmoid>;
    case kSoftplus: return map<math::softplus>;
    case kErf: return map_bundles<math::erf, math::erf>;
    case kErfc: return map_bundles<math::erfc, math::erfc>;
    case kSin: return map<sinusoid<kSin>>;
    case kCos: return map<sinusoid<kCos>>;
    case kAtan: return map<arctangent>;
    case kFloor: return map<round_down>;
    case kCeil: return map<round_upward>;
    case kRound: return map<round_to_even>;
    case kPow: return map_power;
    default: fail(ErrorCode::kInternal, "there is no CPU routine for ", function);
  }
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

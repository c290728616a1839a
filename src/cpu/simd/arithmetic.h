#pragma once

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {

// The functions that both element-wise ops and reductions use, on vectors of any size. Bools come as uint8_t.
template <ir::Function kFunction, typename V>
HWY_INLINE V combine(V x, V y) {
  using D = hn::DFromV<V>;
  using T = hn::TFromD<D>;
  using enum ir::Function;
  if constexpr (kFunction == kAdd) {
    return x + y;
  } else if constexpr (kFunction == kAnd) {
    return hn::And(x, y);
  } else if constexpr (kFunction == kOr) {
    return hn::Or(x, y);
  } else if constexpr (kFunction == kMultiply && sizeof(T) == 8) {
    // Built from 32-bit halves, as few processors multiply 64-bit lanes.
    const auto times = [](V a, V b) HWY_ATTR {
      constexpr hn::Repartition<uint32_t, D> kHalves;
      return hn::BitCast(D(), hn::MulEven(hn::BitCast(kHalves, a), hn::BitCast(kHalves, b)));
    };
    return times(x, y) + hn::ShiftLeft<32>(times(hn::ShiftRight<32>(x), y) + times(x, hn::ShiftRight<32>(y)));
  } else if constexpr (kFunction == kMultiply) {
    return x * y;
  } else if constexpr (std::is_integral_v<T>) {
    return kFunction == kMaximum ? hn::Max(x, y) : hn::Min(x, y);
  } else {
    return hn::IfThenElse(hn::Or(kFunction == kMaximum ? y > x : y < x, hn::IsNaN(y)), y, x);
  }
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

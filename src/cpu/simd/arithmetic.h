#pragma once

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {

// The functions that both element-wise ops and reductions use, on vectors of `T`. Bools come as uint8_t.
template <ir::Function kFunction, typename T>
HWY_INLINE VectorOf<T> combine(VectorOf<T> x, VectorOf<T> y) {
  using enum ir::Function;
  if constexpr (kFunction == kAdd) {
    return x + y;
  } else if constexpr (kFunction == kAnd) {
    return hn::And(x, y);
  } else if constexpr (kFunction == kOr) {
    return hn::Or(x, y);
  } else if constexpr (kFunction == kMultiply && sizeof(T) == 8) {
    // Built from 32-bit halves, as few processors multiply 64-bit lanes.
    const auto times = [](VectorOf<T> a, VectorOf<T> b) HWY_ATTR {
      return hn::BitCast(Tag<T>(),
                         hn::MulEven(hn::BitCast(Tag<uint32_t>(), a), hn::BitCast(Tag<uint32_t>(), b)));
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

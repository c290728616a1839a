#pragma once

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {

// Writes the planes `value` and `slope`, [rows, padded], of the activation at `first + second`.
// `second` may be absent. `value` may be `first`.
void activate(ir::Activation activation, Rows<const float> first, Rows<const float> second, int64_t rows,
              int64_t padded, float* value, float* slope);

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"
#include "ir/op.h"

namespace wootz::runtime {

// What a device's rounding may do.
struct Rounding {
  double closeness;  // How far an output may plainly be, relative to its norm.
  float noise;  // Relative, and more than two devices' roundings differ by, so that it tips what they tip.
};

// Sums of a million floats in two orders differ by about that; the noise is some 30 units in the last place.
inline constexpr Rounding kFloatRounding = {1e-4, 0x1p-18F};

// Of products with float16 operands: some 100 of them in a row, each with its own errors of up to the noise.
inline constexpr Rounding kHalfRounding = {4e-3, 0x1p-11F};

// Holds another device's `outputs` to those of `reference` on the same inputs, and describes the first that
// is wrong. The `fixed` inputs are not to be varied.
//
// No tolerance alone can tell: a gradient that is zero in theory is all rounding error, Adam scales that up
// to a full step, and one ReLU that falls the other way changes a whole row. So where an output is not
// plainly close, the reference runs again on inputs with noise in their last bits, to show how far that
// output may honestly move.
std::optional<std::string> find_mismatch(ir::Operands inputs, const std::vector<bool>& fixed,
                                         ir::Operands outputs,
                                         FunctionRef<std::vector<Tensor>(ir::Operands)> reference,
                                         Rounding rounding = kFloatRounding);

}  // namespace wootz::runtime

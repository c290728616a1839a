#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"
#include "ir/op.h"

namespace wootz::runtime {

// Holds another device's `outputs` to those of `reference` on the same inputs, and describes the first that
// is wrong. The `fixed` inputs are not to be varied.
//
// No tolerance alone can tell: a gradient that is zero in theory is all rounding error, Adam scales that up
// to a full step, and one ReLU that falls the other way changes a whole row. So where an output is not
// plainly close, the reference runs again on inputs with noise in their last bits, to show how far that
// output may honestly move.
std::optional<std::string> find_mismatch(ir::Operands inputs, const std::vector<bool>& fixed,
                                         ir::Operands outputs,
                                         FunctionRef<std::vector<Tensor>(ir::Operands)> reference);

}  // namespace wootz::runtime

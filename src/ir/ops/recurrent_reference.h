#pragma once

#include "ir/op.h"

// The plain recurrent layer. It keeps no reserve: its gradient runs the layer again.
namespace wootz::ir {

void recurrent_reference(const Attributes& attributes, Operands operands, Results results);
void recurrent_gradient_reference(const Attributes& attributes, Operands operands, Results results);

}  // namespace wootz::ir

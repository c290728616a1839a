#pragma once

#include "ir/builder.h"
#include "ir/ops/function.h"

namespace wootz::ir {

// `function` of the operands, which broadcast as in numpy.
Value apply(Builder& builder, Function function, Values operands);
Value cast(Builder& builder, Value x, DType dtype);

// The composite behind those. Attributes: "function", and "dtype" for a cast.
extern const Op kApply;

// The primitive: the same attributes, and operands of one shape.
extern const Op kElementwise;

}  // namespace wootz::ir

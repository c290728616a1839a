#pragma once

#include "ir/builder.h"

namespace wootz::ir {

// (a; "equation") or (a, b; "equation"): a composite on floats, such as "...ij,jk->...ik". The equation has
// its arrow. Only the axes of the ellipsis broadcast. A label that repeats in one term is a diagonal.
extern const Op kEinsum;

// (cotangent, SHAPE) or (cotangent, the other operand, SHAPE), with "equation" and "operand": the cotangent
// of that operand, 0 or 1, which has that shape.
extern const Op kEinsumGradient;

}  // namespace wootz::ir

#pragma once

#include "ir/builder.h"

// Element-wise composites whose operands meet by other rules than numpy's.
namespace wootz::ir {

// (x, vector): the sum. The vector is exactly as long as x's last axis.
extern const Op kAddAlongLastAxis;

// (condition, a, b), with a and b of one shape. The condition has that shape, or is a scalar, or is a vector
// that picks whole rows.
extern const Op kSelectRows;

// (a, b; "function"): kEqual or kNotEqual. Operands that do not broadcast are unequal, as one scalar.
extern const Op kCompareAnyShapes;

}  // namespace wootz::ir

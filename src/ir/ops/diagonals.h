#pragma once

#include "ir/builder.h"

// Composites on the diagonals of stacks of matrices. Operands in capitals are static.
namespace wootz::ir {

// (x, BELOW, ABOVE): x within that many diagonals below and above the main one, and zeros elsewhere. A
// negative number keeps the whole triangle.
extern const Op kBand;

// (x): the main diagonals.
extern const Op kDiagonal;

// (x, diagonals): x, with those as its main diagonals.
extern const Op kWithDiagonal;

}  // namespace wootz::ir

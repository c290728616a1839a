#pragma once

#include "ir/builder.h"

// Products of float matrices. Both ops have the attributes "transpose_a" and "transpose_b".
namespace wootz::ir {

// (a, b): the last two axes are the matrices, and the others broadcast.
extern const Op kMatmul;

// The primitive: [batch, m, k] by [batch, k, n], once transposed. Either batch may be 1.
extern const Op kGemm;

struct GemmSizes {
  int64_t batch, m, n, k;

  // Throws if the operands do not fit.
  static GemmSizes of(const Shape& a, const Shape& b, const Attributes& attributes);
};

}  // namespace wootz::ir

#pragma once

#include "linalg/matrix.h"

// The C API's linear algebra, which wootz.h describes. Each function checks its matrices, and writes to the
// last only once it cannot fail.
namespace wootz::linalg {

void matmul(const Matrix& a, const Matrix& b, const Matrix& product);
void solve(const Matrix& a, const Matrix& b, const Matrix& x);
void lstsq(const Matrix& a, const Matrix& b, const Matrix& x);
void cholesky(const Matrix& a, const Matrix& l);

}  // namespace wootz::linalg

#pragma once

#include "linalg/matrix.h"

// Eigen's factorisations. Every matrix is float64, column-major, dense and finite. `epsilon` is that of the
// type that the numbers came in.
namespace wootz::linalg {

// Replaces b with the x for which a x = b. False if rounding could make a singular.
bool solve_in_place(const Matrix& a, const Matrix& b, double epsilon);

// Fills x with the shortest solution of least squares, and gives the rank of a, which counts the pivots that
// are above `threshold` times the largest.
int64_t fit(const Matrix& a, const Matrix& b, const Matrix& x, double threshold);

// Replaces a symmetric a with its lower factor. False if it is not positive definite.
bool cholesky_in_place(const Matrix& a, double epsilon);

}  // namespace wootz::linalg

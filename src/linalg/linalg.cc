#include "linalg/linalg.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/shape.h"
#include "cpu/matrix_product.h"
#include "linalg/factorizations.h"

namespace wootz::linalg {
namespace {

void check_all(std::initializer_list<const Matrix*> inputs, const Matrix& result) {
  const Matrix& first = **inputs.begin();
  const auto check = [&](const Matrix& matrix, bool is_written) {
    matrix.check(is_written);
    require(matrix.precision == first.precision, matrix, " is ", matrix.precision, ", but ", first, " is ",
            first.precision, ": they must have one type");
  };
  for (const Matrix* input : inputs) check(*input, false);
  check(result, true);
}

void require_shape(const Matrix& result, int64_t rows, int64_t columns) {
  require(result.rows == rows && result.columns == columns, result, " must be of shape ",
          Shape{rows, columns});
}

void check_system(const Matrix& a, const Matrix& b, const Matrix& x) {
  require(b.rows == a.rows, b, " must have as many rows as ", a);
  require_shape(x, a.columns, b.columns);
}

template <typename Visitor>
void for_each_place(const Matrix& matrix, const Visitor& visit) {
  for (int64_t column = 0; column < matrix.columns && matrix.rows > 0; ++column) {
    for (int64_t row = 0; row < matrix.rows; ++row) visit(row, column);
  }
}

void fill_with_zeros(const Matrix& matrix) {
  double zero = 0;
  Matrix{"", Precision::kDouble, &zero, matrix.rows, matrix.columns, 0, 0}.copy_to(matrix);
}

// What a factorisation works on. Float32 too is factorised in float64, as numpy does it.
Matrix working_copy(const Matrix& matrix) {
  Matrix copy = matrix.column_major_copy(Precision::kDouble);
  for_each_place(copy, [&](int64_t row, int64_t column) {
    if (std::isfinite(copy.at(row, column))) return;
    fail(ErrorCode::kInvalidArgument, matrix, " has ", copy.at(row, column), " at ", Dims{row, column},
         ", but must be finite");
  });
  return copy;
}

void deliver(const Matrix& solution, const Matrix& result) {
  const double largest = visit_precision(
      result.precision, []<typename T>(T) -> double { return std::numeric_limits<T>::max(); });
  for_each_place(solution, [&](int64_t row, int64_t column) {
    if (std::abs(solution.at(row, column)) <= largest) return;
    fail(ErrorCode::kInvalidArgument, "element ", Dims{row, column}, " of ", result, " is too large for ",
         result.precision);
  });
  solution.copy_to(result);
}

// Powers of two for the rows and the columns of a matrix. Scaling by them rounds nothing.
using Exponents = std::vector<int>;

constexpr int kBias = 1023;
constexpr int kFractionBits = 52;

// The exponents that bring the largest element of each column to about 1, once the rows are scaled.
Exponents column_exponents(const Matrix& matrix, const Exponents& rows) {
  constexpr int kForZeros = 4 * kBias;  // More than any other column needs.
  Exponents columns(matrix.columns, kForZeros);
  const auto note = [&](int64_t row, int64_t column) {
    const auto bits = std::bit_cast<uint64_t>(std::abs(matrix.at(row, column)));
    if (bits == 0) return;
    columns[column] = std::min(columns[column], kBias - static_cast<int>(bits >> kFractionBits) - rows[row]);
  };
  if (matrix.row_stride == 1) {
    for_each_place(matrix, note);
  } else {
    for_each_place(matrix.transposed(), [&](int64_t column, int64_t row) { note(row, column); });
  }
  return columns;
}

void scale(const Matrix& matrix, const Exponents& rows, const Exponents& columns) {
  for_each_place(matrix, [&](int64_t row, int64_t column) {
    const int exponent = rows[row] + columns[column];
    double& element = matrix.at(row, column);
    // The first way is several times faster.
    element = std::abs(exponent) < kBias
                  ? element * std::bit_cast<double>(static_cast<uint64_t>(exponent + kBias) << kFractionBits)
                  : std::ldexp(element, exponent);
  });
}

// Scales b to go with an a whose rows have been scaled, and gives the exponents that undo it for each column.
Exponents scale_right_side(const Matrix& b, const Exponents& rows) {
  Exponents columns = column_exponents(b, rows);
  scale(b, rows, columns);
  for (int& exponent : columns) exponent = -exponent;
  return columns;
}

void require_symmetric(const Matrix& a, Precision precision) {
  // What was computed to be symmetric, such as an inverse, is so only to some of its digits.
  const double tolerance = std::sqrt(epsilon_of(precision));
  std::vector<double> roots(a.rows);
  for (int64_t i = 0; i < a.rows; ++i) roots[i] = std::sqrt(std::abs(a.at(i, i)));
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j + 1; i < a.rows; ++i) {
      const double size = std::max(roots[i] * roots[j], std::abs(a.at(i, j)));
      if (std::abs(a.at(i, j) - a.at(j, i)) <= tolerance * size) continue;
      fail(ErrorCode::kInvalidArgument, a, " must be symmetric, but has ", a.at(i, j), " at ", Dims{i, j},
           " and ", a.at(j, i), " at ", Dims{j, i});
    }
  }
}

// Itself if it is dense in either order, or else a copy.
Matrix dense(const Matrix& matrix) {
  if (matrix.is_dense_by_rows() || matrix.transposed().is_dense_by_rows()) return matrix;
  if (std::abs(static_cast<double>(matrix.row_stride)) < std::abs(static_cast<double>(matrix.column_stride)))
    return matrix.column_major_copy(matrix.precision);
  return matrix.transposed().column_major_copy(matrix.precision).transposed();
}

// The operands are dense, and c is so by rows.
template <typename T>
void multiply(const Matrix& a, const Matrix& b, const Matrix& c) {
  const auto operand = [](const Matrix& x) -> typename cpu::MatrixProduct<T>::Operand {
    if (x.is_dense_by_rows()) return {&x.at<T>(0, 0), x.columns, 1};
    return {&x.at<T>(0, 0), 1, x.rows};
  };
  cpu::multiply<T>({c.rows, c.columns, a.columns, operand(a), operand(b), &c.at<T>(0, 0), c.columns});
}

}  // namespace

void matmul(const Matrix& a, const Matrix& b, const Matrix& product) {
  check_all({&a, &b}, product);
  require(a.columns == b.rows, a, " has ", a.columns, " columns, but ", b, " has ", b.rows,
          " rows: they must be as many");
  require_shape(product, a.rows, b.columns);
  if (product.is_empty()) return;
  if (a.columns == 0) return fill_with_zeros(product);
  if (!product.is_dense_by_rows() && product.transposed().is_dense_by_rows())
    return matmul(b.transposed(), a.transposed(), product.transposed());
  const bool is_direct = product.is_dense_by_rows() && !product.may_overlap(a) && !product.may_overlap(b);
  const Matrix c =
      is_direct ? product : Matrix::column_major(a.precision, product.columns, product.rows).transposed();
  visit_precision(a.precision, [&]<typename T>(T) { multiply<T>(dense(a), dense(b), c); });
  if (!is_direct) c.copy_to(product);
}

void solve(const Matrix& a, const Matrix& b, const Matrix& x) {
  check_all({&a, &b}, x);
  require(a.rows == a.columns, a, " must be square; lstsq takes any shape");
  check_system(a, b, x);
  if (a.is_empty()) return;
  const Matrix left = working_copy(a);
  const Matrix right = working_copy(b);
  const Exponents rows = column_exponents(left.transposed(), Exponents(a.columns));
  const Exponents columns = column_exponents(left, rows);
  scale(left, rows, columns);
  const Exponents sides = scale_right_side(right, rows);
  if (!solve_in_place(left, right, epsilon_of(a.precision))) {
    fail(ErrorCode::kSingular, a, " is singular, to the precision of ", a.precision,
         "; lstsq gives the shortest of the best solutions");
  }
  scale(right, columns, sides);
  deliver(right, x);
}

void lstsq(const Matrix& a, const Matrix& b, const Matrix& x) {
  check_all({&a, &b}, x);
  check_system(a, b, x);
  if (x.is_empty()) return;
  if (a.is_empty()) return fill_with_zeros(x);
  const Matrix right = working_copy(b);
  const Matrix left = working_copy(a);
  const Matrix solution = Matrix::column_major(Precision::kDouble, x.rows, x.columns);
  const Exponents rows(a.rows);
  const Exponents sides = scale_right_side(right, rows);
  // What rounding the data, and then the factorisation, can leave of a pivot that should be zero.
  const double threshold =
      std::max(2 * epsilon_of(a.precision) * std::sqrt(a.columns),
               epsilon_of(Precision::kDouble) * static_cast<double>(std::max(a.rows, a.columns)));
  // If the solution is unique, the columns' units do not count. If not, they decide which is the shortest.
  Exponents columns = column_exponents(left, rows);
  const int common = std::ranges::min(columns);
  const bool may_be_unique = a.rows >= a.columns;
  if (may_be_unique) scale(left, rows, columns);
  if (!may_be_unique || fit(left, right, solution, threshold) < a.columns) {
    std::ranges::fill(columns, common);
    a.copy_to(left);
    scale(left, rows, columns);
    fit(left, right, solution, threshold);
  }
  scale(solution, columns, sides);
  deliver(solution, x);
}

void cholesky(const Matrix& a, const Matrix& l) {
  check_all({&a}, l);
  require(a.rows == a.columns, a, " must be square");
  require_shape(l, a.rows, a.rows);
  const Matrix factor = working_copy(a);
  require_symmetric(factor, a.precision);
  if (!cholesky_in_place(factor, epsilon_of(a.precision)))
    fail(ErrorCode::kSingular, a, " is not positive definite, to the precision of ", a.precision);
  factor.copy_to(l);
}

}  // namespace wootz::linalg

#include "linalg/matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ostream>

#include "base/error.h"
#include "base/free_memory.h"
#include "base/shape.h"

namespace wootz::linalg {
namespace {

int64_t element_bytes(Precision precision) { return precision == Precision::kSingle ? 4 : 8; }

struct Span {
  uintptr_t first, last;
};

Span span_of(const Matrix& matrix) {
  const int64_t size = element_bytes(matrix.precision);
  Span span = {reinterpret_cast<uintptr_t>(matrix.data), reinterpret_cast<uintptr_t>(matrix.data) + size};
  for (const int64_t reach :
       {(matrix.rows - 1) * matrix.row_stride, (matrix.columns - 1) * matrix.column_stride})
    (reach < 0 ? span.first : span.last) += reach * size;
  return span;
}

// Whether some steps down arrive where some steps sideways do.
bool has_coinciding_elements(const Matrix& matrix) {
  if (matrix.rows == 1) return matrix.columns > 1 && matrix.column_stride == 0;
  if (matrix.columns == 1 || matrix.row_stride == 0) return matrix.row_stride == 0;
  const int64_t divisor = std::gcd(matrix.row_stride, matrix.column_stride);
  return std::abs(matrix.column_stride) / divisor < matrix.rows &&
         std::abs(matrix.row_stride) / divisor < matrix.columns;
}

// In squares, so that a transposition uses the whole of each cache line.
template <typename From, typename To>
void copy_elements(const Matrix& source, const Matrix& target) {
  constexpr int64_t kSide = 32;
  for (int64_t left = 0; left < source.columns; left += kSide) {
    for (int64_t top = 0; top < source.rows; top += kSide) {
      for (int64_t column = left; column < std::min(left + kSide, source.columns); ++column) {
        for (int64_t row = top; row < std::min(top + kSide, source.rows); ++row)
          target.at<To>(row, column) = static_cast<To>(source.at<From>(row, column));
      }
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, Precision precision) {
  return stream << (precision == Precision::kSingle ? "float32" : "float64");
}

double epsilon_of(Precision precision) {
  return visit_precision(precision,
                         []<typename T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

Matrix Matrix::column_major(Precision precision, int64_t rows, int64_t columns) {
  const int64_t bytes = Shape{rows, columns}.count() * element_bytes(precision);
  require_free_memory(bytes);
  const Buffer buffer = allocate_buffer(bytes);
  return {"", precision, buffer.get(), rows, columns, 1, rows, buffer};
}

void Matrix::check(bool is_written) const {
  require(rows >= 0 && columns >= 0, *this, " has a negative size");
  if (is_empty()) return;
  require(rows <= kMaxCount / columns, *this, " has more than 2^46 elements");
  require(data != nullptr, "the data of ", *this, " must not be NULL");
  require(reinterpret_cast<uintptr_t>(data) % element_bytes(precision) == 0, "the data of ", *this,
          " must be aligned to ", element_bytes(precision), " bytes");
  const Dims strides = {row_stride, column_stride};
  const auto is_in_reach = [](int64_t count, int64_t stride) {
    return count == 1 || (-kMaxCount / (count - 1) <= stride && stride <= kMaxCount / (count - 1));
  };
  require(is_in_reach(rows, row_stride) && is_in_reach(columns, column_stride), "the strides ", strides,
          " of ", *this, " reach over more than 2^46 elements");
  require(!is_written || !has_coinciding_elements(*this), *this, " is written to, but its strides ", strides,
          " make some of its elements coincide");
}

bool Matrix::may_overlap(const Matrix& other) const {
  const Span mine = span_of(*this);
  const Span theirs = span_of(other);
  return mine.first < theirs.last && theirs.first < mine.last;
}

Matrix Matrix::column_major_copy(Precision to) const {
  Matrix copy = column_major(to, rows, columns);
  copy.name = name;
  copy_to(copy);
  return copy;
}

void Matrix::copy_to(const Matrix& target) const {
  if (is_empty()) return;
  visit_precision(precision, [&]<typename From>(From) {
    visit_precision(target.precision, [&]<typename To>(To) { copy_elements<From, To>(*this, target); });
  });
}

std::ostream& operator<<(std::ostream& stream, const Matrix& matrix) {
  return stream << '\'' << matrix.name << "' " << Shape{matrix.rows, matrix.columns};
}

}  // namespace wootz::linalg

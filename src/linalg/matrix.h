#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

#include "base/memory.h"

namespace wootz::linalg {

enum class Precision { kSingle, kDouble };

// "float32" or "float64".
std::ostream& operator<<(std::ostream& stream, Precision precision);

// The distance from 1 to the next number.
double epsilon_of(Precision precision);

// Calls `visitor` with a zero of the C++ type.
template <typename Visitor>
decltype(auto) visit_precision(Precision precision, Visitor&& visitor) {
  return precision == Precision::kSingle ? visitor(float{}) : visitor(double{});
}

// Strided elements, which may be someone else's.
struct Matrix {
  // Uninitialised. Throws kOutOfMemory.
  static Matrix column_major(Precision precision, int64_t rows, int64_t columns);

  // Throws unless its elements can be addressed; and if it `is_written`, unless they are all distinct.
  void check(bool is_written) const;

  template <typename T = double>
  T& at(int64_t row, int64_t column) const {
    return static_cast<T*>(data)[row * row_stride + column * column_stride];
  }

  bool is_empty() const { return rows == 0 || columns == 0; }
  bool is_dense_by_rows() const {
    return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride == columns);
  }

  Matrix transposed() const {
    return {name, precision, data, columns, rows, column_stride, row_stride, owner};
  }

  // Whether the spans of memory meet. Neither may be empty.
  bool may_overlap(const Matrix& other) const;

  Matrix column_major_copy(Precision to) const;

  // To a matrix of the same shape, which it does not overlap.
  void copy_to(const Matrix& target) const;

  std::string_view name;  // For errors.
  Precision precision;
  void* data;
  int64_t rows, columns, row_stride, column_stride;
  Buffer owner = nullptr;
};

// Such as "'a' [2,3]".
std::ostream& operator<<(std::ostream& stream, const Matrix& matrix);

}  // namespace wootz::linalg

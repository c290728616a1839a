#include "base/shape.h"

#include <algorithm>
#include <ostream>

#include "base/error.h"

namespace wootz {

int64_t Dims::count(int64_t first, int64_t last) const {
  int64_t product = 1;
  bool empty = false;
  for (int64_t axis = first; axis < last; ++axis) {
    const int64_t size = (*this)[axis];
    require(size >= 0, "the shape ", *this, " has a negative size");
    empty |= size == 0;
    if (size == 0) continue;
    require(!__builtin_mul_overflow(product, size, &product), "the shape ", *this, " overflows 63 bits");
  }
  if (empty) return 0;
  if (product > kMaxCount) fail(ErrorCode::kOutOfMemory, "the shape ", *this, " has more than 2^46 elements");
  return product;
}

Dims operator+(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  stream << '[';
  for (size_t i = 0; i < dims.size(); ++i) stream << (i > 0 ? "," : "") << dims[i];
  return stream << ']';
}

Dims row_major_strides(const Shape& shape) {
  Dims strides(shape.size(), 1);
  for (int64_t axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  auto size = result.end() - shorter.rank();
  for (const int64_t other : shorter) {
    require(*size == other || *size == 1 || other == 1, "Incompatible shapes: ", a, " vs. ", b);
    if (*size == 1) *size = other;
    ++size;
  }
  return result;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(-rank <= axis && axis < rank, "the axis ", axis, " is not in [", -rank, ", ", rank, ")");
  return axis < 0 ? axis + rank : axis;
}

}  // namespace wootz

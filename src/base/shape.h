#pragma once

#include <bit>
#include <cstdint>
#include <iosfwd>
#include <vector>

namespace wootz {

// A short list of integers: the sizes of a row-major tensor, or strides, or axes.
class Dims : public std::vector<int64_t> {
 public:
  using std::vector<int64_t>::vector;

  int64_t rank() const { return static_cast<int64_t>(size()); }

  // The product of the entries in [first, last). Throws if one is negative or the product is past kMaxCount.
  int64_t count(int64_t first, int64_t last) const;
  int64_t count() const { return count(0, rank()); }

  Dims slice(int64_t first, int64_t last) const { return {begin() + first, begin() + last}; }
};

using Shape = Dims;

// The most elements in a tensor. Sizes in bytes, and sums of many of them, then fit in 63 bits.
inline constexpr int64_t kMaxCount = int64_t{1} << 46;

Dims operator+(Dims front, const Dims& back);
std::ostream& operator<<(std::ostream& stream, const Dims& dims);

// The distance in elements between neighbours along each axis.
Dims row_major_strides(const Shape& shape);

// The shape that both broadcast to, by numpy's rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Maps an axis in [-rank, rank) to [0, rank).
int64_t normalize_axis(int64_t axis, int64_t rank);

constexpr int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t round_up(int64_t value, int64_t step) { return divide_up(value, step) * step; }

// The least power of two that reaches `count`, as its exponent.
constexpr int bits_for(int64_t count) {
  return count > 1 ? static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1))) : 0;
}

}  // namespace wootz

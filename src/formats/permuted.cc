#include "formats/permuted.h"

#include <algorithm>
#include <utility>

namespace wootz::formats {

Tensor permuted(const Tensor& x, const Dims& order) {
  constexpr int64_t kLine = 16;  // So many neighbours are written at once.
  if (order.empty()) return x;
  const Dims own_strides = row_major_strides(x.shape());
  Shape shape;
  Dims strides;
  for (const int64_t axis : order) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(own_strides[axis]);
  }
  Tensor y(x.dtype(), shape);
  const int64_t count = y.count(), width = shape.back(), step = strides.back();
  visit_dtype(x.dtype(), [&]<typename T>(T) {
    for (int64_t first = 0; first < width && count > 0; first += kLine) {
      Dims place(shape.size());
      const int64_t length = std::min(kLine, width - first);
      for (int64_t from = first * step, to = first; to < count; to += width) {
        for (int64_t i = 0; i < length; ++i) y.data<T>()[to + i] = x.data<T>()[from + i * step];
        for (int64_t axis = shape.rank() - 2; axis >= 0; --axis) {
          from += strides[axis];
          if (++place[axis] < shape[axis]) break;
          from -= std::exchange(place[axis], 0) * strides[axis];
        }
      }
    }
  });
  return y;
}

}  // namespace wootz::formats

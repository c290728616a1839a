#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/shape.h"

namespace wootz {

// A dense row-major array in host memory. Copies share the buffer; only its producer writes to it.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, Shape shape);  // Uninitialised.
  Tensor(DType dtype, Shape shape, Buffer buffer);

  template <typename T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    tensor.require_count(static_cast<int64_t>(values.size()));
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }

  // Every element is `value`, converted to `dtype`. Throws if an integer type cannot hold it.
  static Tensor filled(DType dtype, Shape shape, double value);

  // `values` as int32 or int64. Throws if one does not fit.
  static Tensor of_indices(DType dtype, Shape shape, const Dims& values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t count() const { return count_; }
  int64_t bytes() const { return count_ * size_of(dtype_); }
  const Buffer& buffer() const { return buffer_; }

  template <typename T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(buffer_.get());
  }

  template <typename T>
  std::span<T> values() const {
    return {data<T>(), static_cast<size_t>(count_)};
  }

  // The elements of an int32 or int64 tensor.
  Dims indices() const;

  // One element of any type, by its row-major position.
  double number(int64_t position) const;

  Tensor clone() const;

  // The same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  void require_count(int64_t count) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_ = Shape{0};
  int64_t count_ = 0;
  Buffer buffer_;
};

}  // namespace wootz

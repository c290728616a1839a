#include "base/tensor.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace wootz {

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  buffer_ = allocate_buffer(bytes());
}

Tensor::Tensor(DType dtype, Shape shape, Buffer buffer)
    : dtype_(dtype), shape_(std::move(shape)), count_(shape_.count()), buffer_(std::move(buffer)) {}

Tensor Tensor::filled(DType dtype, Shape shape, double value) {
  Tensor tensor(dtype, std::move(shape));
  visit_dtype(dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      using Limits = std::numeric_limits<T>;
      require(value >= static_cast<double>(Limits::min()) && value < std::ldexp(1.0, Limits::digits), value,
              " does not fit in ", dtype);
    }
    std::ranges::fill(tensor.values<T>(), static_cast<T>(value));
  });
  return tensor;
}

Tensor Tensor::of_indices(DType dtype, Shape shape, const Dims& values) {
  require(is_index(dtype), "indices are int32 or int64, not ", dtype);
  if (dtype == DType::kInt64) return of<int64_t>(std::move(shape), values);
  for (const int64_t value : values) require(std::in_range<int32_t>(value), value, " does not fit in int32");
  return of(std::move(shape), std::vector<int32_t>(values.begin(), values.end()));
}

Dims Tensor::indices() const {
  require(is_index(dtype_), "indices are int32 or int64, not ", dtype_);
  if (dtype_ == DType::kInt64) return {data<int64_t>(), data<int64_t>() + count_};
  return {data<int32_t>(), data<int32_t>() + count_};
}

double Tensor::number(int64_t position) const {
  return visit_dtype(dtype_, [&]<typename T>(T) { return static_cast<double>(data<T>()[position]); });
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(data(), bytes(), copy.data());
  return copy;
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.dtype_ != b.dtype_ || a.shape_ != b.shape_) return false;
  return a.count_ == 0 || a.data() == b.data() || std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

void Tensor::require_count(int64_t count) const {
  require(count == count_, "the shape ", shape_, " needs ", count_, " values, not ", count);
}

}  // namespace wootz

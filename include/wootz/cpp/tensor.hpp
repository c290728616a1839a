#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "error.hpp"

namespace wootz {
inline namespace v1 {

using Dims = std::vector<int64_t>;  // A shape, or a list of axes.

template <typename T>
constexpr wootz_dtype dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return WOOTZ_FLOAT32;
  } else if constexpr (std::is_same_v<T, double>) {
    return WOOTZ_FLOAT64;
  } else if constexpr (std::is_same_v<T, bool>) {
    return WOOTZ_BOOL;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                  "Wootz's types are float, double, int32_t, int64_t and bool");
    return sizeof(T) == 4 ? WOOTZ_INT32 : WOOTZ_INT64;
  }
}

constexpr const char* name_of(wootz_dtype dtype) {
  switch (dtype) {
    case WOOTZ_FLOAT32: return "float32";
    case WOOTZ_INT32: return "int32";
    case WOOTZ_INT64: return "int64";
    case WOOTZ_BOOL: return "bool";
    case WOOTZ_FLOAT64: return "float64";
  }
  return "no type";
}

namespace internal {

// With too many, it keeps the count, for the library to refuse by the argument's name.
inline wootz_dims to_c(const Dims& dims) {
  wootz_dims result{static_cast<int>(dims.size()), {}};
  std::copy_n(dims.begin(), std::min<size_t>(dims.size(), WOOTZ_MAX_RANK), result.at);
  return result;
}

inline Dims from_c(const wootz_dims& dims) { return {dims.at, dims.at + dims.count}; }

template <typename Handle>
auto pointers(const std::vector<Handle>& handles) {
  std::vector<decltype(handles.front().get())> result;
  result.reserve(handles.size());
  for (const Handle& handle : handles) result.push_back(handle.get());
  return result;
}

}  // namespace internal

class Tensor {
 public:
  Tensor() = default;  // None, for what is optional.
  explicit Tensor(std::shared_ptr<wootz_tensor> handle) : handle_(std::move(handle)) {}

  // With a copy of the elements: Tensor({2, 2}, {1, 2, 3, 4}) has floats.
  template <typename T = float>
  Tensor(const Dims& shape, const std::vector<T>& elements) : Tensor(zeros(shape, dtype_of<T>())) {
    if (static_cast<int64_t>(elements.size()) != count()) {
      internal::refuse("Tensor: 'elements' has " + std::to_string(elements.size()) + ", but 'shape' needs " +
                       std::to_string(count()));
    }
    std::copy(elements.begin(), elements.end(), data<T>());
  }

  static Tensor zeros(const Dims& shape, wootz_dtype dtype = WOOTZ_FLOAT32) {
    wootz_tensor* tensor = nullptr;
    check(wootz_tensor_create(dtype, internal::to_c(shape), nullptr, &tensor));
    return adopt(tensor);
  }

  // On the caller's own memory, which must outlast the tensor and the runs that take it.
  template <typename T>
  static Tensor wrap(const Dims& shape, T* data) {
    return wrap(shape, data, dtype_of<T>());
  }

  static Tensor wrap(const Dims& shape, void* data, wootz_dtype dtype) {
    wootz_tensor* tensor = nullptr;
    check(wootz_tensor_wrap(dtype, internal::to_c(shape), data, nullptr, nullptr, &tensor));
    return adopt(tensor);
  }

  // Takes over a handle from the C API.
  static Tensor adopt(wootz_tensor* tensor) {
    return Tensor(std::shared_ptr<wootz_tensor>(tensor, wootz_tensor_free));
  }

  wootz_tensor* get() const { return handle_.get(); }
  wootz_dtype dtype() const { return wootz_tensor_dtype(get()); }
  Dims shape() const { return internal::from_c(wootz_tensor_shape(get())); }
  int64_t count() const { return wootz_tensor_count(get()); }

  // These three throw unless T is the tensor's type.
  template <typename T = float>
  T* data() const {
    if (dtype() != dtype_of<T>()) {
      internal::refuse(std::string("Tensor: it holds ") + name_of(dtype()) + ", and cannot be read as " +
                       name_of(dtype_of<T>()));
    }
    return static_cast<T*>(wootz_tensor_data(get()));
  }

  template <typename T = float>
  std::vector<T> to_vector() const {
    return std::vector<T>(data<T>(), data<T>() + count());
  }

  template <typename T = float>
  T item() const {
    if (count() != 1) internal::refuse("Tensor: item() needs one element, not " + std::to_string(count()));
    return *data<T>();
  }

 private:
  std::shared_ptr<wootz_tensor> handle_;
};

using Tensors = std::vector<Tensor>;

}  // namespace v1
}  // namespace wootz

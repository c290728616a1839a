#include <cstring>

#include "api/boundary.h"

using namespace wootz;
using namespace wootz::api;

namespace {

Shape to_shape(const wootz_dims& dims) {
  Shape shape = to_dims(dims, "shape");
  for (const int64_t size : shape) require(size >= 0, "'shape' is ", shape, ", but no size may be negative");
  return shape;
}

}  // namespace

wootz_status wootz_tensor_create(wootz_dtype dtype, wootz_dims shape, const void* data,
                                 wootz_tensor** tensor) {
  return guarded(__func__, [&] {
    wootz_tensor*& place = out(tensor, "tensor");
    const Tensor made(to_dtype(dtype, "dtype"), to_shape(shape));
    if (data != nullptr) {
      std::memcpy(made.data(), data, made.bytes());
    } else {
      std::memset(made.data(), 0, made.bytes());
    }
    place = new wootz_tensor{made};
  });
}

wootz_status wootz_tensor_wrap(wootz_dtype dtype, wootz_dims shape, void* data, void (*release)(void* owner),
                               void* owner, wootz_tensor** tensor) {
  // It is armed last, so that a failure releases nothing.
  struct Loan {
    ~Loan() {
      if (release != nullptr) release(owner);
    }
    void (*release)(void*) = nullptr;
    void* owner = nullptr;
  };
  return guarded(__func__, [&] {
    wootz_tensor*& place = out(tensor, "tensor");
    const DType type = to_dtype(dtype, "dtype");
    Shape sizes = to_shape(shape);
    require(data != nullptr || sizes.count() == 0, "'data' must not be NULL");
    require(reinterpret_cast<uintptr_t>(data) % size_of(type) == 0, "'data' must be aligned to ",
            size_of(type), " bytes, for ", type);
    const auto loan = std::make_shared<Loan>();
    // No buffer is null, not even an empty one.
    const Buffer buffer(loan, static_cast<std::byte*>(data != nullptr ? data : loan.get()));
    place = new wootz_tensor{Tensor(type, std::move(sizes), buffer)};
    loan->release = release;
    loan->owner = owner;
  });
}

void wootz_tensor_free(wootz_tensor* tensor) { delete tensor; }

wootz_dtype wootz_tensor_dtype(const wootz_tensor* tensor) {
  return tensor != nullptr ? from_dtype(tensor->tensor.dtype()) : WOOTZ_FLOAT32;
}

wootz_dims wootz_tensor_shape(const wootz_tensor* tensor) {
  return tensor != nullptr ? from_dims(tensor->tensor.shape()) : wootz_dims{1, {0}};
}

int64_t wootz_tensor_count(const wootz_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.count() : 0;
}

void* wootz_tensor_data(const wootz_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.data() : nullptr;
}

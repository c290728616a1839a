#pragma once

#include <optional>

#include "base/tensor.h"

// What float16 makes of tensors, which stay float32.
namespace wootz::nn {

// False for any type but float32.
bool is_exact_in_half(const Tensor& tensor);

Tensor rounded_to_half(const Tensor& floats);

// How well a tensor must survive that.
enum class Fidelity {
  kAsAWhole,    // By its norm: beside large numbers, tiny ones may vanish.
  kEachNumber,  // As for a variance, each of which has its root taken.
  kExactly,     // As for sizes and ids.
};

// A number of the tensor that float16 spoils, if it does not keep so much of it.
std::optional<float> find_spoilt(const Tensor& floats, Fidelity fidelity);

}  // namespace wootz::nn

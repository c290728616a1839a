#include "nn/half_tensors.h"

#include <cmath>

#include "base/half.h"

namespace wootz::nn {
namespace {

// Eight times the worst of a normal float16. A denormal one keeps to it from about 8e-6 up.
constexpr double kMostError = 0x1p-8;

float rounded(float value) { return from_half(to_half(value)); }

}  // namespace

bool is_exact_in_half(const Tensor& tensor) {
  return tensor.dtype() == DType::kFloat32 && std::ranges::all_of(tensor.values<float>(), [](float value) {
           return std::bit_cast<uint32_t>(rounded(value)) == std::bit_cast<uint32_t>(value);
         });
}

Tensor rounded_to_half(const Tensor& floats) {
  Tensor result(DType::kFloat32, floats.shape());
  std::ranges::transform(floats.values<float>(), result.data<float>(), rounded);
  return result;
}

std::optional<float> find_spoilt(const Tensor& floats, Fidelity fidelity) {
  const double allowed = fidelity == Fidelity::kExactly ? 0 : kMostError;
  double error_squares = 0, squares = 0;
  float largest = 0;
  for (const float value : floats.values<float>()) {
    if (!std::isfinite(value)) continue;
    const double error = std::abs(double{rounded(value)} - value);
    if (std::isinf(error) || (fidelity != Fidelity::kAsAWhole && error > allowed * std::abs(value)))
      return value;
    error_squares += error * error;
    squares += double{value} * value;
    if (std::abs(value) > std::abs(largest)) largest = value;
  }
  return error_squares > allowed * allowed * squares ? std::optional(largest) : std::nullopt;
}

}  // namespace wootz::nn

#pragma once

#include <optional>
#include <string_view>

namespace wootz::ir {

// The activations of recurrent layers, as Keras defines them with no arguments.
enum class Activation {
  kLinear,
  kTanh,
  kSigmoid,
  kRelu,
  kRelu6,
  kLeakyRelu,
  kHardSigmoid,
  kElu,
  kSelu,
  kSoftsign,
  kSoftplus,
  kExponential,
  kSilu,
  kGelu,
  kMish,
};

inline constexpr int kActivationCount = static_cast<int>(Activation::kMish) + 1;
inline constexpr double kLeakySlope = 0.2;
inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluAlpha = 1.6732632423543772;

// By Keras's name for it, such as "hard_sigmoid".
std::optional<Activation> find_activation(std::string_view name);

// A function's value at some point, and its derivative there.
template <typename T>
struct Sloped {
  T value;
  T slope;
};

// The plain form.
Sloped<double> activate(Activation activation, double x);

}  // namespace wootz::ir

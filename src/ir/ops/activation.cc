#include "ir/ops/activation.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "ir/ops/function.h"

namespace wootz::ir {
namespace {

Sloped<double> elu(double x, double scale, double alpha) {
  if (x >= 0) return {scale * x, scale};
  return {scale * alpha * std::expm1(x), scale * alpha * std::exp(x)};
}

Sloped<double> relu6(double x) { return {std::clamp(x, 0.0, 6.0), 0 < x && x < 6 ? 1.0 : 0.0}; }

// x times `gate`.
Sloped<double> gated(double x, Sloped<double> gate) { return {x * gate.value, gate.value + x * gate.slope}; }

}  // namespace

std::optional<Activation> find_activation(std::string_view name) {
  using enum Activation;
  static constexpr std::array<std::pair<std::string_view, Activation>, kActivationCount> kNames = {{
      {"linear", kLinear},
      {"tanh", kTanh},
      {"sigmoid", kSigmoid},
      {"relu", kRelu},
      {"relu6", kRelu6},
      {"leaky_relu", kLeakyRelu},
      {"hard_sigmoid", kHardSigmoid},
      {"elu", kElu},
      {"selu", kSelu},
      {"softsign", kSoftsign},
      {"softplus", kSoftplus},
      {"exponential", kExponential},
      {"silu", kSilu},
      {"gelu", kGelu},
      {"mish", kMish},
  }};
  for (const auto& [known, activation] : kNames) {
    if (known == name) return activation;
  }
  return std::nullopt;
}

Sloped<double> activate(Activation activation, double x) {
  using enum Activation;
  const double sigmoid = evaluate(Function::kSigmoid, x, 0.0);
  const double softplus = evaluate(Function::kSoftplus, x, 0.0);
  switch (activation) {
    case kTanh: return {std::tanh(x), 1 - std::tanh(x) * std::tanh(x)};
    case kSigmoid: return {sigmoid, sigmoid * (1 - sigmoid)};
    case kRelu: return {std::max(x, 0.0), x > 0 ? 1.0 : 0.0};
    case kRelu6: return relu6(x);
    case kLeakyRelu: return {x > 0 ? x : kLeakySlope * x, x > 0 ? 1 : kLeakySlope};
    case kHardSigmoid: return {relu6(x + 3).value / 6, relu6(x + 3).slope / 6};
    case kElu: return elu(x, 1, 1);
    case kSelu: return elu(x, kSeluScale, kSeluAlpha);
    case kSoftsign: return {x / (1 + std::abs(x)), std::pow(1 + std::abs(x), -2)};
    case kSoftplus: return {softplus, sigmoid};
    case kExponential: return {std::exp(x), std::exp(x)};
    case kSilu: return gated(x, activate(kSigmoid, x));
    case kGelu:
      return gated(x, {std::erfc(-x / std::numbers::sqrt2) / 2,
                       std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2});
    case kMish: return gated(x, {std::tanh(softplus), activate(kTanh, softplus).slope * sigmoid});
    case kLinear: break;
  }
  return {x, 1};
}

}  // namespace wootz::ir

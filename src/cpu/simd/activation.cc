#include "cpu/simd/activation.h"

#include <array>
#include <utility>

#include "cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using enum ir::Activation;

struct Sloped {
  Vector value, slope;
};

HWY_INLINE Sloped elu(Vector x, double scale, double alpha) {
  const Vector above = splat(static_cast<float>(scale));
  const Vector below = splat(static_cast<float>(scale * alpha));
  const Vector curve = below * math::expm1(x);
  const Mask straight = x >= splat(0.0F);
  return {hn::IfThenElse(straight, above * x, curve), hn::IfThenElse(straight, above, curve + below)};
}

HWY_INLINE Sloped relu6(Vector x) {
  return {math::at_most(math::at_least(x, 0), 6),
          hn::IfThenElseZero(hn::And(x > splat(0.0F), x < splat(6.0F)), splat(1.0F))};
}

// x times a gate.
HWY_INLINE Sloped gated(Vector x, Vector gate, Vector gate_slope) {
  return {x * gate, hn::MulAdd(x, gate_slope, gate)};
}

template <ir::Activation kActivation>
HWY_INLINE Sloped evaluate(Vector x) {
  const Vector one = splat(1.0F);
  const Vector half = splat(0.5F);
  if constexpr (kActivation == kTanh) {
    const Vector y = math::tanh(x);
    return {y, hn::NegMulAdd(y, y, one)};
  } else if constexpr (kActivation == kSigmoid) {
    // Half the cost of math::sigmoid. Its error is absolute, 2e-7, which is what counts in a gate.
    const Vector y = hn::MulAdd(math::tanh(x * half), half, half);
    return {y, hn::NegMulAdd(y, y, y)};
  } else if constexpr (kActivation == kRelu) {
    return {math::at_least(x, 0), hn::IfThenElseZero(x > splat(0.0F), one)};
  } else if constexpr (kActivation == kRelu6) {
    return relu6(x);
  } else if constexpr (kActivation == kLeakyRelu) {
    const Vector slope = hn::IfThenElse(x > splat(0.0F), one, splat(static_cast<float>(ir::kLeakySlope)));
    return {x * slope, slope};
  } else if constexpr (kActivation == kHardSigmoid) {
    const Sloped ramp = relu6(x + splat(3.0F));
    return {ramp.value / splat(6.0F), ramp.slope * splat(1.0F / 6)};
  } else if constexpr (kActivation == kElu) {
    return elu(x, 1, 1);
  } else if constexpr (kActivation == kSelu) {
    return elu(x, ir::kSeluScale, ir::kSeluAlpha);
  } else if constexpr (kActivation == kSoftsign) {
    const Vector inverse = one / (one + hn::Abs(x));
    return {x * inverse, inverse * inverse};
  } else if constexpr (kActivation == kSoftplus) {
    return {math::softplus(x), math::sigmoid(x)};
  } else if constexpr (kActivation == kExponential) {
    return {math::exp(x), math::exp(x)};
  } else if constexpr (kActivation == kSilu) {
    const Vector gate = math::sigmoid(x);
    return gated(x, gate, hn::NegMulAdd(gate, gate, gate));
  } else if constexpr (kActivation == kGelu) {
    constexpr auto kRootOfHalf = static_cast<float>(1 / std::numbers::sqrt2);
    const Vector z = x * splat(-kRootOfHalf);
    return gated(x, half * math::erfc(z),
                 math::exp(hn::Neg(z * z)) * splat(kRootOfHalf * std::numbers::inv_sqrtpi_v<float>));
  } else if constexpr (kActivation == kMish) {
    const Sloped gate = evaluate<kTanh>(math::softplus(x));
    return gated(x, gate.value, gate.slope * math::sigmoid(x));
  } else {
    return {x, one};
  }
}

template <ir::Activation kActivation>
void activate_as(Rows<const float> first, Rows<const float> second, int64_t rows, int64_t padded,
                 float* value, float* slope) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t j = 0; j < padded; j += kLanes) {
      Vector x = load(first[row] + j);
      if (second.data != nullptr) x += load(second[row] + j);
      const Sloped result = evaluate<kActivation>(x);
      store(result.value, value + row * padded + j);
      store(result.slope, slope + row * padded + j);
    }
  }
}

template <int... kActivations>
constexpr auto make_table(std::integer_sequence<int, kActivations...>) {
  return std::array{activate_as<static_cast<ir::Activation>(kActivations)>...};
}

}  // namespace

void activate(ir::Activation activation, Rows<const float> first, Rows<const float> second, int64_t rows,
              int64_t padded, float* value, float* slope) {
  static constexpr auto kTable = make_table(std::make_integer_sequence<int, ir::kActivationCount>());
  kTable[static_cast<size_t>(activation)](first, second, rows, padded, value, slope);
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

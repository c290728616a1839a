#pragma once

#include <bit>
#include <cstdint>

// IEEE half precision, as files hold it. The engine's tensors never do.
namespace wootz {

inline constexpr float kLargestHalf = 65504;

constexpr float from_half(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t rest = half & 0x7fffU;
  if (rest >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000U | rest << 13);
  if (rest >= 0x400) return std::bit_cast<float>(sign | ((rest << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F));
}

// The nearest, or of two the even one. From 65520 on, that is infinity.
constexpr uint16_t to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000U;
  const uint32_t rest = bits & 0x7fffffffU;
  if (rest > 0x7f800000U) return sign | 0x7e00U;
  if (rest >= 0x477ff000U) return sign | 0x7c00U;
  if (rest >= 0x38800000U) return sign | (rest - (112U << 23) + 0xfffU + (rest >> 13 & 1)) >> 13;
  // Beside 0.5, a float's last place is a denormal half's, so the addition rounds.
  return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(rest) + 0.5F) & 0x7ffU);
}

}  // namespace wootz

#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace wootz {

// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), which TensorFlow draws from.
struct Philox {
  static constexpr int kRounds = 10;
  static constexpr std::array<uint32_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  static constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};

  using Block = std::array<uint32_t, 4>;

  uint64_t key;
  std::array<uint64_t, 2> counter;  // The low half first.

  // The counter of the stream's block number `position`.
  constexpr Block counter_at(uint64_t position) const {
    const uint64_t low = counter[0] + position;
    const uint64_t high = counter[1] + (low < position ? 1 : 0);
    return {lower(low), upper(low), lower(high), upper(high)};
  }

  constexpr Block block(uint64_t position) const {
    Block x = counter_at(position);
    std::array<uint32_t, 2> round_key = {lower(key), upper(key)};
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t first = uint64_t{kMultipliers[0]} * x[0];
      const uint64_t second = uint64_t{kMultipliers[1]} * x[2];
      x = {upper(second) ^ x[1] ^ round_key[0], lower(second), upper(first) ^ x[3] ^ round_key[1],
           lower(first)};
      round_key = {round_key[0] + kKeySteps[0], round_key[1] + kKeySteps[1]};
    }
    return x;
  }

  // The stream that TensorFlow's stateless ops derive from a seed pair: one block under a fixed key.
  static constexpr Philox from_seed(uint64_t first, uint64_t second) {
    const Block mixed = Philox{0x02461e293ec8f720, {first, second}}.block(0);
    return {mixed[0] | uint64_t{mixed[1]} << 32, {0, mixed[2] | uint64_t{mixed[3]} << 32}};
  }

  // The low 23 bits become the mantissa of a float in [1, 2), which moves down to [0, 1).
  static constexpr uint32_t kMantissa = 0x7fffff;
  static constexpr uint32_t kOne = 0x3f800000;
  static constexpr float to_uniform(uint32_t bits) {
    return std::bit_cast<float>((bits & kMantissa) | kOne) - 1;
  }

  static constexpr uint32_t lower(uint64_t pair) { return static_cast<uint32_t>(pair); }
  static constexpr uint32_t upper(uint64_t pair) { return static_cast<uint32_t>(pair >> 32); }
};

}  // namespace wootz

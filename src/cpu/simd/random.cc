#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using Words = VectorOf<uint32_t>;
constexpr Tag<uint32_t> kWords;

struct WideProduct {
  Words upper, lower;
};

HWY_INLINE WideProduct multiply_wide(Words x, uint32_t multiplier) {
  const auto even = hn::MulEven(x, splat(multiplier));
  const auto odd = hn::MulEven(hn::BitCast(kWords, hn::ShiftRight<32>(hn::BitCast(Tag<uint64_t>(), x))),
                               splat(multiplier));
  return {hn::OddEven(hn::BitCast(kWords, odd), hn::BitCast(kWords, hn::ShiftRight<32>(even))),
          hn::OddEven(hn::BitCast(kWords, hn::ShiftLeft<32>(odd)), hn::BitCast(kWords, even))};
}

HWY_INLINE Vector to_uniform(Words bits) {
  return hn::BitCast(kFloats, hn::Or(hn::And(bits, splat(Philox::kMantissa)), splat(Philox::kOne))) -
         splat(1.0F);
}

// kLanes blocks, one in each lane, whose counters differ only in their lowest word.
HWY_INLINE void draw_blocks(uint64_t key, const Philox::Block& counter, float* result) {
  Words x0 = splat(counter[0]) + hn::Iota(kWords, 0);
  Words x1 = splat(counter[1]);
  Words x2 = splat(counter[2]);
  Words x3 = splat(counter[3]);
  for (uint32_t round = 0; round < Philox::kRounds; ++round) {
    const WideProduct first = multiply_wide(x0, Philox::kMultipliers[0]);
    const WideProduct second = multiply_wide(x2, Philox::kMultipliers[1]);
    x0 = hn::Xor(second.upper, hn::Xor(x1, splat(Philox::lower(key) + round * Philox::kKeySteps[0])));
    x2 = hn::Xor(first.upper, hn::Xor(x3, splat(Philox::upper(key) + round * Philox::kKeySteps[1])));
    x1 = second.lower;
    x3 = first.lower;
  }
  hn::StoreInterleaved4(to_uniform(x0), to_uniform(x1), to_uniform(x2), to_uniform(x3), kFloats, result);
}

void uniform(const Philox& stream, int64_t first, int64_t count, float* result) {
  constexpr int64_t kDraws = 4 * kLanes;
  for (int64_t done = 0; done < count; done += kDraws) {
    const int64_t block = (first + done) / 4;
    const Philox::Block counter = stream.counter_at(block);
    if (done + kDraws <= count && counter[0] <= UINT32_MAX - kLanes) {
      draw_blocks(stream.key, counter, result + done);
      continue;
    }
    Philox::Block bits{};
    for (int64_t i = 0; i < std::min(kDraws, count - done); ++i) {
      if (i % 4 == 0) bits = stream.block(block + i / 4);
      result[done + i] = Philox::to_uniform(bits[i % 4]);
    }
  }
}

}  // namespace

void add_random_routines(Routines& routines) { routines.uniform = uniform; }

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using Words = VectorOf<uint32_t>;
constexpr Tag<uint32_t> kWords;

// A block in each even lane. The odd lanes make room for the products, and otherwise hold garbage.
struct Blocks {
  Words x0, x1, x2, x3;

  HWY_INLINE void advance(Words first_key, Words second_key) {
    const auto first = hn::MulEven(x0, splat(Philox::kMultipliers[0]));
    const auto second = hn::MulEven(x2, splat(Philox::kMultipliers[1]));
    x0 = hn::Xor(hn::BitCast(kWords, hn::ShiftRight<32>(second)), hn::Xor(x1, first_key));
    x2 = hn::Xor(hn::BitCast(kWords, hn::ShiftRight<32>(first)), hn::Xor(x3, second_key));
    x1 = hn::BitCast(kWords, second);
    x3 = hn::BitCast(kWords, first);
  }
};

HWY_INLINE Vector to_uniform(Words even, Words odd) {
  const Words bits = hn::OddEven(hn::DupEven(odd), even);
  return hn::BitCast(kFloats, hn::Or(hn::And(bits, splat(Philox::kMantissa)), splat(Philox::kOne))) -
         splat(1.0F);
}

// kLanes blocks, whose counters differ only in their lowest word. `keys` has two for each round.
HWY_INLINE void draw_blocks(const Words* keys, const Philox::Block& counter, float* result) {
  Blocks even = {splat(counter[0]) + hn::Iota(kWords, 0), splat(counter[1]), splat(counter[2]),
                 splat(counter[3])};
  Blocks odd = {even.x0 + splat(1U), even.x1, even.x2, even.x3};
  HWY_UNROLL(2)
  for (int64_t round = 0; round < Philox::kRounds; ++round) {
    even.advance(keys[2 * round], keys[2 * round + 1]);
    odd.advance(keys[2 * round], keys[2 * round + 1]);
  }
  hn::StoreInterleaved4(to_uniform(even.x0, odd.x0), to_uniform(even.x1, odd.x1), to_uniform(even.x2, odd.x2),
                        to_uniform(even.x3, odd.x3), kFloats, result);
}

void uniform(const Philox& stream, int64_t first, int64_t count, float* result) {
  constexpr int64_t kDraws = 4 * kLanes;
  Words keys[2 * Philox::kRounds] = {splat(Philox::lower(stream.key)), splat(Philox::upper(stream.key))};
  for (int i = 2; i < 2 * Philox::kRounds; ++i) keys[i] = keys[i - 2] + splat(Philox::kKeySteps[i % 2]);
  for (int64_t done = 0; done < count; done += kDraws) {
    const int64_t block = (first + done) / 4;
    const Philox::Block counter = stream.counter_at(block);
    if (done + kDraws <= count && counter[0] <= UINT32_MAX - kLanes) {
      draw_blocks(keys, counter, result + done);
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

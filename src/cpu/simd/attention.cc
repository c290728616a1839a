// Softmax and its gradient on a few short rows. Each stage goes through a band of rows before the next
// begins, so that one row's sum across the lanes overlaps the work on another.

#include "cpu/attention_routines.h"
#include "cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

constexpr int64_t kBand = 8;

// Combines `term(i)` for the vectors of a row, in two chains. The lanes past the row's end count as
// `neutral`.
template <typename Term, typename Combine>
HWY_INLINE Vector fold_row(int64_t columns, Vector neutral, const Term& term, const Combine& combine) {
  Vector even = neutral;
  Vector odd = neutral;
  int64_t i = 0;
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    even = combine(even, combine(term(i), term(i + kLanes)));
    odd = combine(odd, combine(term(i + 2 * kLanes), term(i + 3 * kLanes)));
  }
  for (; i < columns; i += kLanes) {
    even = combine(even, hn::IfThenElse(hn::FirstN(kFloats, columns - i), term(i), neutral));
  }
  return combine(even, odd);
}

template <typename Term>
HWY_INLINE Vector sum_row(int64_t columns, const Term& term) {
  return hn::SumOfLanes(
      kFloats, fold_row(columns, splat(0.0F), term, [](Vector x, Vector y) HWY_ATTR { return x + y; }));
}

// 2^((x - largest) * rate) for x <= largest, and zero from `floor` down, where the power is -127. Most of
// attention's time outside its products is here, so it takes fewer steps than math::exp does.
template <typename V>
HWY_INLINE V weigh(V x, Vector largest, Vector rate, Vector floor) {
  const auto shift = [=](Vector logit) HWY_ATTR {
#if HWY_ARCH_X86
    return hn::Max(floor, logit - largest);  // This gives its second operand for a NaN.
#else
    return hn::IfThenElse(logit - largest < floor, floor, logit - largest);
#endif
  };
  const V gaps = math::each(shift, x);
  const V powers =
      math::each([=](Vector gap) HWY_ATTR { return hn::MulAdd(gap, rate, splat(math::kRounder)); }, gaps);
  const V rests = math::each([=](Vector gap, Vector power)
                                 HWY_ATTR { return hn::MulSub(gap, rate, power - splat(math::kRounder)); },
                             gaps, powers);
  const auto scale = [](Vector near, Vector power)
                         HWY_ATTR { return near * math::power_of_two(hn::BitCast(Tag<int32_t>(), power)); };
  return math::each(scale,
                    math::polynomial(rests, 1.0F, 0.693146977F, 0.240222418F, 0.0555073384F, 0.00967152875F,
                                     0.00132647396F),
                    powers);
}

// A row's last vector reaches into the next row, and must spoil neither its logits nor its weights.
HWY_FLATTEN void softmax(const float* logits, float scale, int64_t rows, int64_t columns, float* result) {
  // The usual scale neither reorders the logits nor makes one overflow, so it can wait for the exponential.
  constexpr float kLeastScale = 1e-9F;
  if (!(kLeastScale <= scale && scale <= 1)) {
    transform(
        result, rows * columns, [=](Vector logit) HWY_ATTR { return logit * splat(scale); }, logits);
    logits = result;
    scale = 1;
  }
  const Vector rate = splat(scale * std::numbers::log2e_v<float>);
  const Vector floor = splat(-127.0F) / rate;
  for (int64_t band = 0; band < rows; band += kBand) {
    const int64_t height = std::min(kBand, rows - band);
    Vector totals[kBand];
    // A NaN that the maximum misses still reaches the sum.
    for (int64_t row = 0; row < height; ++row) {
      const float* x = logits + (band + row) * columns;
      const Vector largest = fold_row(
          columns, splat(-math::kInfinity), [&](int64_t i) HWY_ATTR { return load(x + i); },
          [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); });
      totals[row] = hn::MaxOfLanes(kFloats, largest);
    }
    for (int64_t row = 0; row < height; ++row) {
      const float* x = logits + (band + row) * columns;
      float* y = result + (band + row) * columns;
      const Vector largest = totals[row];
      Vector sum = splat(0.0F);
      int64_t i = 0;
      for (; i + math::Bundle::kCount <= columns; i += math::Bundle::kCount) {
        const math::Bundle values = weigh(math::load_bundle(x + i), largest, rate, floor);
        math::store_bundle(values, y + i);
        sum += (values.at[0] + values.at[1]) + (values.at[2] + values.at[3]);
      }
      for (; i < columns; i += kLanes) {
        const Vector value = weigh(load(x + i), largest, rate, floor);
        const Mask inside = hn::FirstN(kFloats, columns - i);
        store(hn::IfThenElse(inside, value, load(x + i)), y + i);
        sum += hn::IfThenElseZero(inside, value);
      }
      totals[row] = sum;
    }
    for (int64_t row = 0; row < height; ++row)
      totals[row] = splat(1.0F) / hn::SumOfLanes(kFloats, totals[row]);
    for (int64_t row = 0; row < height; ++row) {
      float* y = result + (band + row) * columns;
      const Vector share = totals[row];
      int64_t i = 0;
      HWY_UNROLL(4)
      for (; i + kLanes <= columns; i += kLanes) store(load(y + i) * share, y + i);
      if (i < columns)
        store(load(y + i) * hn::IfThenElse(hn::FirstN(kFloats, columns - i), share, splat(1.0F)), y + i);
    }
  }
}

HWY_FLATTEN void softmax_gradient(const float* cotangent, const float* softmax, float scale, int64_t rows,
                                  int64_t columns, float* result) {
  const Vector factor = splat(scale);
  for (int64_t band = 0; band < rows; band += kBand) {
    const int64_t height = std::min(kBand, rows - band);
    Vector means[kBand];
    for (int64_t row = 0; row < height; ++row) {
      const int64_t at = (band + row) * columns;
      means[row] = sum_row(
          columns, [&](int64_t i) HWY_ATTR { return load(cotangent + at + i) * load(softmax + at + i); });
    }
    for (int64_t row = 0; row < height; ++row) {
      const Vector mean = means[row];
      const int64_t end = (band + row + 1) * columns;
      HWY_UNROLL(4)
      for (int64_t i = end - columns; i < end; i += kLanes) {
        store((load(cotangent + i) - mean) * load(softmax + i) * factor, result + i);
      }
    }
  }
}

}  // namespace

void add_attention_routines(Routines& routines) {
  static constexpr AttentionRoutines kTable = {softmax, softmax_gradient};
  routines.attention = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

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

// A row's last vector reaches into the next row, which is written later, or multiplied by 1.
HWY_FLATTEN void softmax(const float* logits, float scale, int64_t rows, int64_t columns, float* result) {
  const Vector factor = splat(scale);
  for (int64_t band = 0; band < rows; band += kBand) {
    const int64_t height = std::min(kBand, rows - band);
    Vector totals[kBand];
    // A NaN that the maximum misses still reaches the sum.
    for (int64_t row = 0; row < height; ++row) {
      const float* x = logits + (band + row) * columns;
      const Vector largest = fold_row(
          columns, splat(-math::kInfinity), [&](int64_t i) HWY_ATTR { return load(x + i) * factor; },
          [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); });
      totals[row] = hn::MaxOfLanes(kFloats, largest);
    }
    for (int64_t row = 0; row < height; ++row) {
      const float* x = logits + (band + row) * columns;
      float* y = result + (band + row) * columns;
      const auto shift = [&, largest = totals[row]](Vector logit)
                             HWY_ATTR { return logit * factor - largest; };
      Vector sum = splat(0.0F);
      int64_t i = 0;
      for (; i + math::Bundle::kCount <= columns; i += math::Bundle::kCount) {
        const math::Bundle values = math::exp_of_nonpositive(math::each(shift, math::load_bundle(x + i)));
        math::store_bundle(values, y + i);
        sum += (values.at[0] + values.at[1]) + (values.at[2] + values.at[3]);
      }
      for (; i < columns; i += kLanes) {
        const Vector value = math::exp_of_nonpositive(shift(load(x + i)));
        store(value, y + i);
        sum += hn::IfThenElseZero(hn::FirstN(kFloats, columns - i), value);
      }
      totals[row] = splat(1.0F) / hn::SumOfLanes(kFloats, sum);
    }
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

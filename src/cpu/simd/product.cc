#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// A tile's sums, one row of b and one element of a fill the registers: 4 by 3 vectors of 16, 6 by 4 of 32.
// Narrower tiles are taller, up to the 8 row pointers that x86 has registers for.
constexpr bool kManyRegisters = kLanes == 16 || HWY_ARCH_ARM;
constexpr int kPanelVectors = kManyRegisters ? 4 : 3;
constexpr int64_t kPanel = kPanelVectors * kLanes;
constexpr int tile_rows(int vectors) { return std::min((kManyRegisters ? 24 : 12) / vectors, 8); }

// So much of a panel stays in L1 while the rows of a stream past it.
constexpr int64_t kDepthBlock = std::max<int64_t>(128, (24 << 10) / (kPanel * sizeof(float)));

template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Product& p, const float* a, float* c, int64_t c_stride) {
  Vector sums[kRows][kVectors];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    __builtin_prefetch(c + row * c_stride, 1);
    __builtin_prefetch(c + row * c_stride + kVectors * kLanes - 1, 1);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(kFloats);
  }
  const int64_t a_row_stride = p.a_row_stride;
  const int64_t a_depth_stride = p.a_depth_stride;
  const int64_t b_stride = p.b_row_stride;
  const float* b = p.b;
  int64_t remaining = p.k;
  do {
    Vector weights[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      const Vector element = splat(a[row * a_row_stride]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(element, weights[v], sums[row][v]);
    }
    a += a_depth_stride;
    b += b_stride;
  } while (--remaining > 0);

  if (p.accumulate) {
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row][v] += load(c + row * c_stride + v * kLanes);
    }
  }
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) store(sums[row][v], c + row * c_stride + v * kLanes);
  }
}

// A product that is one panel wide, from `first_row` on: tiles of kRows, then a lower one for the rest.
template <int kVectors, int kRows = tile_rows(kVectors)>
HWY_NOINLINE void multiply_panel(const Product& p, int64_t first_row) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const bool ragged = p.n < kWidth;
  HWY_ALIGN float spill[kRows * kWidth];  // Stands in for c where whole vectors would overrun its rows.
  int64_t row = first_row;
  for (; row + kRows <= p.m; row += kRows) {
    float* c = p.c + row * p.c_row_stride;
    if (ragged && p.accumulate) {
      for (int i = 0; i < kRows; ++i) {
        store(hn::Zero(kFloats), spill + (i + 1) * kWidth - kLanes);
        copy_bytes(c + i * p.c_row_stride, spill + i * kWidth, p.n * sizeof(float));
      }
    }
    multiply_tile<kRows, kVectors>(p, p.a + row * p.a_row_stride, ragged ? spill : c,
                                   ragged ? kWidth : p.c_row_stride);
    if (ragged) {
      for (int i = 0; i < kRows; ++i)
        copy_bytes(spill + i * kWidth, c + i * p.c_row_stride, p.n * sizeof(float));
    }
  }
  if constexpr (kRows > 1) {
    if (row < p.m) multiply_panel<kVectors, kRows - 1>(p, row);
  }
}

template <int kVectors = kPanelVectors>
HWY_INLINE void multiply_any_panel(const Product& p) {
  if constexpr (kVectors > 1) {
    if (p.n <= (kVectors - 1) * kLanes) return multiply_any_panel<kVectors - 1>(p);
  }
  multiply_panel<kVectors>(p, 0);
}

void multiply(const Product& p) {
  const bool packed = p.b_row_stride == Product::kPacked;
  const int64_t depth_step = p.k <= kDepthBlock ? p.k : divide_up(p.k, divide_up(p.k, kDepthBlock));
  Product part = p;
  for (int64_t column = 0; column < p.n; column += kPanel) {
    part.n = std::min(kPanel, p.n - column);
    part.c = p.c + column;
    if (packed) part.b_row_stride = round_up(part.n, kLanes);
    for (int64_t depth = 0; depth < p.k; depth += depth_step) {
      part.k = std::min(depth_step, p.k - depth);
      part.a = p.a + depth * p.a_depth_stride;
      part.b = p.b + (packed ? column * p.k : column) + depth * part.b_row_stride;
      part.accumulate = p.accumulate || depth > 0;
      multiply_any_panel(part);
    }
  }
}

void pack(const Packing& p) {
  const int64_t whole = p.columns / kPanel * kPanel;
  const int64_t rest = p.columns - whole;
  const int64_t last_width = round_up(rest, kLanes);
  const Rows<float> last = {p.target + whole * p.depth + p.first_row * last_width, last_width};
  if (rest < last_width) {
    for (int64_t row = 0; row < p.rows; ++row) store(hn::Zero(kFloats), last[row] + last_width - kLanes);
  }
  if (p.column_stride != 1) {
    for (int64_t column = 0; column < whole; column += kPanel) {
      transpose({p.source + column * p.column_stride, p.column_stride},
                {p.target + column * p.depth + p.first_row * kPanel, kPanel}, kPanel, p.rows);
    }
    transpose({p.source + whole * p.column_stride, p.column_stride}, last, rest, p.rows);
    return;
  }
  // A few rows at a time: each is read in order, and each panel gets whole cache lines.
  constexpr int64_t kBand = 8;
  for (int64_t band = 0; band < p.rows; band += kBand) {
    const int64_t end = std::min(band + kBand, p.rows);
    for (int64_t column = 0; column < whole; column += kPanel) {
      for (int64_t row = band; row < end; ++row) {
        const float* source = p.source + row * p.row_stride + column;
        float* target = p.target + column * p.depth + (p.first_row + row) * kPanel;
        for (int v = 0; v < kPanelVectors; ++v) store(load(source + v * kLanes), target + v * kLanes);
      }
    }
    for (int64_t row = band; row < end; ++row) {
      copy_bytes(p.source + row * p.row_stride + whole, last[row], rest * sizeof(float));
    }
  }
}

double burn(int64_t count) {
  constexpr int kChains = kManyRegisters ? 24 : 12;
  volatile float opaque = 0.5F;
  const Vector factor = splat(float{opaque});
  Vector sums[kChains];
  HWY_UNROLL(24)
  for (Vector& sum : sums) sum = splat(float{opaque});
  for (int64_t i = 0; i < count; ++i) {
    HWY_UNROLL(24)
    for (Vector& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  HWY_UNROLL(24)
  for (const Vector& sum : sums) opaque = hn::GetLane(sum);
  return 2.0 * kChains * kLanes * static_cast<double>(count);
}

}  // namespace

void add_product_routines(Routines& routines) {
  routines.panel = kPanel;
  routines.multiply = multiply;
  routines.pack = pack;
  routines.burn = burn;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

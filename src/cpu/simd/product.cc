#include "cpu/simd/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// So much of a panel stays in L1 while the rows of a stream past it.
constexpr int64_t kDepthBlock = std::max<int64_t>(128, (24 << 10) / (kPanel * sizeof(float)));

// Calls `visit(sum, place)` for each vector of a tile of c.
template <int kRows, int kVectors, typename Float, typename Visitor>
HWY_INLINE void for_each_sum(Vector (&sums)[kRows][kVectors], Float* c, int64_t stride,
                             const Visitor& visit) {
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) visit(sums[row][v], c + v * kLanes);
    c += stride;
    asm("" : "+r"(c));  // Or the compiler keeps an offset for each vector, and spills them all.
  }
}

template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Product& p, const float* a, float* c) {
  Vector sums[kRows][kVectors];
  const int64_t c_stride = p.c_row_stride;
  for_each_sum(sums, c, 0, [](Vector& sum, float*) HWY_ATTR { sum = hn::Zero(kFloats); });
  // A long sum gives its tile of c time to arrive.
  if (p.k >= 64)
    for_each_sum(sums, c, c_stride, [](Vector&, float* place) HWY_ATTR { __builtin_prefetch(place, 1); });
  const int64_t a_row_stride = p.a_row_stride;
  const int64_t a_depth_stride = p.a_depth_stride;
  const int64_t b_stride = p.b_row_stride;
  const float* b = p.b;
  const float* const b_end = b + p.k * b_stride;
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
  } while (b != b_end);

  if (p.accumulate)
    for_each_sum(sums, c, c_stride, [](Vector& sum, float* place) HWY_ATTR { sum += load(place); });
  for_each_sum(sums, c, c_stride, [](Vector& sum, float* place) HWY_ATTR { store(sum, place); });
}

// `rows` rows of a product that is kVectors wide: tiles of kRows, then a lower one for the rest.
template <int kVectors, int kRows = tile_rows(kVectors)>
HWY_NOINLINE void multiply_panel(const Product& p, const float* a, float* c, int64_t rows,
                                 Prefetcher& prefetcher) {
  for (; rows >= kRows; rows -= kRows) {
    prefetcher.visit();
    multiply_tile<kRows, kVectors>(p, a, c);
    a += kRows * p.a_row_stride;
    c += kRows * p.c_row_stride;
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply_panel<kVectors, kRows - 1>(p, a, c, rows, prefetcher);
  }
}

template <int kVectors = kPanelVectors>
HWY_INLINE void multiply_any_panel(const Product& p, Prefetcher& prefetcher) {
  if constexpr (kVectors > 1) {
    if (p.n <= (kVectors - 1) * kLanes) return multiply_any_panel<kVectors - 1>(p, prefetcher);
  }
  multiply_panel<kVectors>(p, p.a, p.c, p.m, prefetcher);
}

// A panel whose whole vectors would overrun the rows of c goes through a buffer.
HWY_NOINLINE void multiply_ragged_panel(const Product& p, Prefetcher& prefetcher) {
  constexpr int64_t kRows = 24;
  HWY_ALIGN float buffer[kRows * kPanel];
  Product part = p;
  part.c = buffer;
  part.c_row_stride = kPanel;
  for (int64_t row = 0; row < p.m; row += kRows) {
    const Rows<float> c = {p.c + row * p.c_row_stride, p.c_row_stride};
    part.m = std::min(kRows, p.m - row);
    part.a = p.a + row * p.a_row_stride;
    for (int64_t i = 0; i < part.m && p.accumulate; ++i)
      copy_bytes(c[i], buffer + i * kPanel, p.n * sizeof(float));
    multiply_any_panel(part, prefetcher);
    for (int64_t i = 0; i < part.m; ++i) copy_bytes(buffer + i * kPanel, c[i], p.n * sizeof(float));
  }
}

// The panel at `column`, for at most `depth_step` of the depth from `depth` on.
HWY_INLINE Product part_of(const Product& p, int64_t column, int64_t depth, int64_t depth_step) {
  const bool packed = p.b_row_stride == Product::kPacked;
  Product part = p;
  part.n = std::min(kPanel, p.n - column);
  part.k = std::min(depth_step, p.k - depth);
  part.a += depth * p.a_depth_stride;
  if (packed) part.b_row_stride = round_up(part.n, kLanes);
  part.b +=
      (packed ? column * std::max(p.b_depth, p.k) : column) + (p.b_first_row + depth) * part.b_row_stride;
  part.c += column;
  part.accumulate |= depth > 0;
  return part;
}

// A single row uses each element of b once, and so waits for the cache. Reading several panels side by side
// keeps more loads in flight. Does the columns that it can from `column` on, and gives the first that is
// left.
template <int kPanels = 12 / kPanelVectors>
HWY_NOINLINE int64_t multiply_row(const Product& p, int64_t column, int64_t depth_step) {
  for (; column + kPanels * kPanel <= p.n; column += kPanels * kPanel) {
    for (int64_t depth = 0; depth < p.k; depth += depth_step) {
      const Product part = part_of(p, column, depth, depth_step);
      const int64_t panel_stride = part_of(p, column + kPanel, depth, depth_step).b - part.b;
      Vector sums[kPanels][kPanelVectors];
      for_each_sum(sums, part.c, 0, [](Vector& sum, float*) HWY_ATTR { sum = hn::Zero(kFloats); });
      for (int64_t i = 0; i < part.k; ++i) {
        const Vector element = splat(part.a[i * part.a_depth_stride]);
        for_each_sum(sums, part.b + i * part.b_row_stride, panel_stride,
                     [=](Vector& sum, const float* place)
                         HWY_ATTR { sum = hn::MulAdd(element, load(place), sum); });
      }
      for_each_sum(sums, part.c, kPanel, [&](Vector& sum, float* place) HWY_ATTR {
        store(part.accumulate ? sum + load(place) : sum, place);
      });
    }
  }
  if constexpr (kPanels > 2) return multiply_row<kPanels - 1>(p, column, depth_step);
  return column;
}

void multiply(const Product& p) {
  // A last panel of one vector is bound by its loads. Where b's layout allows, two halves do better.
  if (p.b_row_stride != Product::kPacked && p.n == kPanel + kLanes) {
    Product half = p;
    half.n = 2 * kLanes;
    multiply(half);
    half.b += half.n;
    half.c += half.n;
    half.n = p.n - half.n;
    half.ahead = {};
    return multiply(half);
  }
  constexpr int64_t kTileCount = tile_rows(kPanelVectors) * kPanel;
  constexpr int64_t kFitsL2 = 64 << 10;
  // A transposed a takes a cache line for each step of the depth, beside the panel.
  const int64_t depth_blocks = divide_up(p.k, p.a_depth_stride == 1 ? kDepthBlock : 128);
  const int64_t depth_step = depth_blocks == 1 ? p.k : divide_up(p.k, depth_blocks);
  const bool fetches_b = p.b_row_stride == Product::kPacked && p.ahead.length == 0 &&
                         p.ahead.then == nullptr && p.k * p.n > kFitsL2 && p.m > 8;
  const bool copies_b = p.b_row_stride >= 256 && p.m >= 64;
  Prefetcher prefetcher(p.ahead, depth_blocks * divide_up(p.m * p.n, kTileCount) + 1);
  HWY_ALIGN float panel[kDepthBlock * kPanel];

  // The larger of a and c is passed over once, and the smaller stays in L2.
  const bool depth_first = p.k <= 2 * p.n;
  const int64_t first = p.m == 1 ? multiply_row(p, 0, depth_step) : 0;
  for (int64_t column = first, depth = 0; column < p.n && depth < p.k;) {
    Product part = part_of(p, column, depth, depth_step);
    if (depth_first) {
      depth = depth + depth_step < p.k ? depth + depth_step : 0;
      if (depth == 0) column += kPanel;
    } else {
      column = column + kPanel < p.n ? column + kPanel : first;
      if (column == first) depth += depth_step;
    }
    if (fetches_b && column < p.n && depth < p.k) {
      const Product next = part_of(p, column, depth, depth_step);
      prefetcher = Prefetcher({next.b, next.k * next.b_row_stride}, divide_up(p.m * kPanel, kTileCount));
    }
    if (copies_b) {
      // Rows that lie far apart would take half as much again of L1.
      for (int64_t row = 0; row < part.k; ++row) {
        for (int64_t i = 0; i < part.n; i += kLanes)
          store(load(part.b + row * part.b_row_stride + i), panel + row * kPanel + i);
      }
      part.b = panel;
      part.b_row_stride = kPanel;
    }
    part.n % kLanes == 0 ? multiply_any_panel(part, prefetcher) : multiply_ragged_panel(part, prefetcher);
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

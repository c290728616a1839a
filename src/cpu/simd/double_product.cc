// The product of float64 matrices, for linear algebra.

#include "base/memory.h"
#include "cpu/matrix_product.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// A tile's sums take 12 of 16 registers. A panel of b stays in L1, a block of a in L2, and one of b in L3.
constexpr int64_t kDoubles = kLanesOf<double>;
constexpr int64_t kTileRows = 6;
constexpr int64_t kTileColumns = 2 * kDoubles;
constexpr int64_t kDepthBlock = 256;
constexpr int64_t kRowBlock = 16 * kTileRows;
constexpr int64_t kColumnBlock = 1024;

// Lays `count` lines out as panels of [depth, kWidth], the last filled up with zeros.
template <int64_t kWidth>
void pack(const double* source, int64_t line_stride, int64_t depth_stride, int64_t count, int64_t depth,
          double* HWY_RESTRICT target) {
  for (int64_t first = 0; first < count; first += kWidth) {
    const int64_t lines = std::min(kWidth, count - first);
    for (int64_t step = 0; step < depth; ++step, target += kWidth) {
      const double* from = source + first * line_stride + step * depth_stride;
      if (lines == kWidth) {
        for (int64_t i = 0; i < kWidth; ++i) target[i] = from[i * line_stride];
      } else {
        for (int64_t i = 0; i < kWidth; ++i) target[i] = i < lines ? from[i * line_stride] : 0;
      }
    }
  }
}

// A product of at most one tile, whose operands are panels.
void multiply_tile(const MatrixProduct<double>& tile) {
  VectorOf<double> sums[kTileRows][2];
  HWY_UNROLL(6)
  for (auto& row : sums) row[0] = row[1] = splat(0.0);
  for (int64_t row = 0; row < tile.m; ++row) __builtin_prefetch(tile.c + row * tile.c_row_stride, 1);
  const double* a = tile.a.data;
  const double* b = tile.b.data;
  for (int64_t step = tile.k; step > 0; --step, a += kTileRows, b += kTileColumns) {
    const auto left = load(b);
    const auto right = load(b + kDoubles);
    HWY_UNROLL(6)
    for (int64_t row = 0; row < kTileRows; ++row) {
      sums[row][0] = hn::MulAdd(splat(a[row]), left, sums[row][0]);
      sums[row][1] = hn::MulAdd(splat(a[row]), right, sums[row][1]);
    }
  }
  double terms[kTileRows][kTileColumns];
  HWY_UNROLL(6)
  for (int64_t row = 0; row < kTileRows; ++row) {
    hn::StoreU(sums[row][0] * splat(tile.scale), Tag<double>(), terms[row]);
    hn::StoreU(sums[row][1] * splat(tile.scale), Tag<double>(), terms[row] + kDoubles);
  }
  for (int64_t row = 0; row < tile.m; ++row) {
    double* c = tile.c + row * tile.c_row_stride;
    for (int64_t i = 0; i < tile.n; ++i) c[i] = tile.accumulates ? c[i] + terms[row][i] : terms[row][i];
  }
}

// One whose operands are runs of panels.
void multiply_block(const MatrixProduct<double>& block) {
  MatrixProduct<double> tile = block;
  for (int64_t column = 0; column < block.n; column += kTileColumns) {
    tile.n = std::min(kTileColumns, block.n - column);
    tile.b.data = block.b.data + column * block.k;
    for (int64_t row = 0; row < block.m; row += kTileRows) {
      tile.m = std::min(kTileRows, block.m - row);
      tile.a.data = block.a.data + row * block.k;
      tile.c = block.c + row * block.c_row_stride + column;
      multiply_tile(tile);
    }
  }
}

void multiply_doubles(const MatrixProduct<double>& p) {
  const int64_t deepest = std::min(p.k, kDepthBlock);
  const int64_t b_count = deepest * round_up(std::min(p.n, kColumnBlock), kTileColumns);
  const int64_t a_count = deepest * round_up(std::min(p.m, kRowBlock), kTileRows);
  const Buffer scratch = allocate_buffer((b_count + a_count) * static_cast<int64_t>(sizeof(double)));
  auto* const b = reinterpret_cast<double*>(scratch.get());
  double* const a = b + b_count;
  MatrixProduct<double> block{.a = {a}, .b = {b}, .c_row_stride = p.c_row_stride, .scale = p.scale};
  for (int64_t column = 0; column < p.n; column += kColumnBlock) {
    block.n = std::min(kColumnBlock, p.n - column);
    for (int64_t depth = 0; depth < p.k; depth += kDepthBlock) {
      block.k = std::min(kDepthBlock, p.k - depth);
      block.accumulates = p.accumulates || depth > 0;
      pack<kTileColumns>(p.b.at(depth, column), p.b.column_stride, p.b.row_stride, block.n, block.k, b);
      for (int64_t row = 0; row < p.m; row += kRowBlock) {
        block.m = std::min(kRowBlock, p.m - row);
        block.c = p.c + row * p.c_row_stride + column;
        pack<kTileRows>(p.a.at(row, depth), p.a.row_stride, p.a.column_stride, block.m, block.k, a);
        multiply_block(block);
      }
    }
  }
}

}  // namespace

void add_double_routines(Routines& routines) { routines.multiply_doubles = multiply_doubles; }

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

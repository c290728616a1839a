// Each transform is written for one axis, and applied down and then across. In each output's terms, the
// inputs outside its own window never occur, so zeros, ties and NaN stay as the plain sum has them.

#include <array>

#include "cpu/simd/vectors.h"
#include "cpu/winograd_routines.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

template <typename V, size_t kCount>
using Line = std::array<V, kCount>;

// F(2x2, 3x3): 16 multiplications for 36.
struct ThreeTaps {
  static constexpr WinogradForm kForm = {.taps = 3, .stride = 1};

  template <typename V>
  HWY_INLINE static Line<V, 4> spread_patch(const Line<V, 4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 4> gather_patch(const Line<V, 4>& m) {
    return {m[0], (m[1] - m[2]) + m[3], (m[1] + m[2]) - m[0], hn::Neg(m[3])};
  }
  template <typename V>
  HWY_INLINE static Line<V, 4> spread_tile(const Line<V, 2>& y) {
    return {y[0], y[0] + y[1], y[0] - y[1], hn::Neg(y[1])};
  }
  template <typename V>
  HWY_INLINE static Line<V, 2> gather_tile(const Line<V, 4>& m) {
    return {m[0] + (m[1] + m[2]), (m[1] - m[2]) - m[3]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 4> spread_filter(const Line<V, 3>& g) {
    const V half = hn::Set(hn::DFromV<V>(), 0.5F);
    return {g[0], (g[0] + g[2] + g[1]) * half, (g[0] + g[2] - g[1]) * half, g[2]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 3> gather_filter(const Line<V, 4>& s) {
    const V half = hn::Set(hn::DFromV<V>(), 0.5F);
    return {s[0] + (s[1] + s[2]) * half, (s[1] - s[2]) * half, (s[1] + s[2]) * half + s[3]};
  }
};

// F(2x2, 2x2) in each phase: 9 multiplications for 16.
struct FourTapsStrided {
  static constexpr WinogradForm kForm = {.taps = 4, .stride = 2};

  template <typename V>
  HWY_INLINE static Line<V, 3> spread_patch(const Line<V, 3>& d) {
    return {d[0] - d[1], d[1], d[2] - d[1]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 3> gather_patch(const Line<V, 3>& m) {
    return {m[0], m[1] - (m[0] + m[2]), m[2]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 3> spread_tile(const Line<V, 2>& y) {
    return {y[0], y[0] + y[1], y[1]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 2> gather_tile(const Line<V, 3>& m) {
    return {m[0] + m[1], m[1] + m[2]};
  }
  template <typename V>
  HWY_INLINE static Line<V, 3> spread_filter(const Line<V, 2>& g) {
    return spread_tile(g);
  }
  template <typename V>
  HWY_INLINE static Line<V, 2> gather_filter(const Line<V, 3>& s) {
    return gather_tile(s);
  }
};

// `source(i)` and `target(i)` give the start of each row of `width` floats, for the places of a square.
template <int kIn, int kOut, bool kAccumulates = false>
HWY_INLINE void transform_square(int64_t width, const auto& source, const auto& target,
                                 const auto& transform) {
  for_each_piece(width, [&](auto piece, int64_t at) HWY_ATTR {
    using V = decltype(hn::Zero(piece));
    std::array<Line<V, kIn>, kOut> rows;
    HWY_UNROLL(4)
    for (int x = 0; x < kIn; ++x) {
      Line<V, kIn> column;
      HWY_UNROLL(4)
      for (int y = 0; y < kIn; ++y) column[y] = hn::LoadU(piece, source(y * kIn + x) + at);
      const Line<V, kOut> done = transform(column);
      HWY_UNROLL(4)
      for (int y = 0; y < kOut; ++y) rows[y][x] = done[y];
    }
    HWY_UNROLL(4)
    for (int y = 0; y < kOut; ++y) {
      const Line<V, kOut> done = transform(rows[y]);
      HWY_UNROLL(4)
      for (int x = 0; x < kOut; ++x) {
        float* const place = target(y * kOut + x) + at;
        hn::StoreU(kAccumulates ? hn::LoadU(piece, place) + done[x] : done[x], piece, place);
      }
    }
  });
}

HWY_INLINE auto row_of(Planes planes, int64_t row, int64_t column = 0) {
  return [start = planes.data + row * planes.row_stride + column,
          stride = planes.plane_stride](int64_t plane) { return start + plane * stride; };
}

// Calls `visit(pixel, term)` for each phase of each tile, with the ways to its square of pixels and to its
// part of the planes.
template <int kSide, int kStride, typename Float, typename Visitor>
HWY_INLINE void for_each_tile(const TileRun& run, Float* images, const Visitor& visit) {
  const TileGrid grid = run.grid;
  int64_t across = run.first % grid.tiles_across;
  int64_t down = run.first / grid.tiles_across % grid.tiles_down;
  int64_t image = run.first / grid.tiles_across / grid.tiles_down;
  for (int64_t tile = 0; tile < run.count; ++tile) {
    const int64_t first_row = std::max<int64_t>(run.first_row - image * grid.height, 0);
    const int64_t last_row = std::min(run.last_row - image * grid.height, grid.height);
    for (int phase = 0; phase < kStride * kStride; ++phase) {
      Float* pixels[kSide * kSide];
      HWY_UNROLL(16)
      for (int i = 0; i < kSide * kSide; ++i) {
        const int64_t y = (2 * down + i / kSide) * kStride + phase / kStride - grid.top;
        const int64_t x = (2 * across + i % kSide) * kStride + phase % kStride - grid.left;
        const bool is_inside = y >= first_row && y < last_row && x >= 0 && x < grid.width;
        pixels[i] =
            is_inside ? images + ((image * grid.height + y) * grid.width + x) * grid.pixel_stride : run.spare;
      }
      visit([&](int i) { return pixels[i]; }, row_of(run.terms, tile, phase * run.channels));
    }
    if (++across < grid.tiles_across) continue;
    across = 0;
    if (++down < grid.tiles_down) continue;
    down = 0;
    ++image;
  }
}

template <typename Axis>
struct Transforms {
  static constexpr WinogradForm kForm = Axis::kForm;
  static constexpr int kTile = 2, kTaps = kForm.side(), kPatch = kTaps + 1;

  HWY_FLATTEN static void spread_patches(const TileRun& run, const float* images) {
    std::fill_n(run.spare, run.channels, 0.0F);
    for_each_tile<kPatch, kForm.stride>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
      transform_square<kPatch, kPatch>(width, pixel, term,
                                       [](auto& d) HWY_ATTR { return Axis::spread_patch(d); });
    });
  }

  HWY_FLATTEN static void gather_patches(const TileRun& run, float* images) {
    for_each_tile<kPatch, kForm.stride>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
      transform_square<kPatch, kPatch, true>(width, term, pixel,
                                             [](auto& m) HWY_ATTR { return Axis::gather_patch(m); });
    });
  }

  HWY_FLATTEN static void spread_tiles(const TileRun& run, const float* images) {
    std::fill_n(run.spare, run.channels, 0.0F);
    for_each_tile<kTile, 1>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
      transform_square<kTile, kPatch>(width, pixel, term,
                                      [](auto& y) HWY_ATTR { return Axis::spread_tile(y); });
    });
  }

  HWY_FLATTEN static void gather_tiles(const TileRun& run, float* images) {
    for_each_tile<kTile, 1>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
      transform_square<kPatch, kTile>(width, term, pixel,
                                      [](auto& m) HWY_ATTR { return Axis::gather_tile(m); });
    });
  }

  HWY_FLATTEN static void spread_filter(Planes taps, Planes terms, int64_t count) {
    transform_square<kTaps, kPatch>(count, row_of(taps, 0), row_of(terms, 0),
                                    [](auto& g) HWY_ATTR { return Axis::spread_filter(g); });
  }

  HWY_FLATTEN static void gather_filter(Planes terms, Planes taps, int64_t rows, int64_t columns) {
    for (int64_t phase = 0; phase < kForm.phases(); ++phase) {
      for (int64_t row = 0; row < rows; ++row) {
        transform_square<kPatch, kTaps>(
            columns, row_of(terms, phase * rows + row),
            [phase, tap = row_of(taps, row)](int i) { return tap(kForm.tap(phase, i)); },
            [](auto& s) HWY_ATTR { return Axis::gather_filter(s); });
      }
    }
  }

  static constexpr WinogradRoutines kTable = {kForm,          spread_patches, gather_tiles, spread_filter,
                                              gather_patches, spread_tiles,   gather_filter};
};

}  // namespace

void add_winograd_routines(Routines& routines) {
  routines.winograd = {&Transforms<ThreeTaps>::kTable, &Transforms<FourTapsStrided>::kTable};
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

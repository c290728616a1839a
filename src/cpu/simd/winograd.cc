// Each transform is written for one axis, and applied down and then across. In each output's terms, the
// inputs outside its own window never occur, so zeros, ties and NaN stay as the plain sum has them.

#include <array>

#include "cpu/simd/vectors.h"
#include "cpu/winograd_routines.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

template <int kInputs, int kOutputs>
struct Sides {
  static constexpr int kIn = kInputs, kOut = kOutputs;
  static constexpr bool kAccumulates = false;
};

struct SpreadPatch : Sides<4, 4> {
  template <typename V>
  HWY_INLINE static std::array<V, 4> of(const std::array<V, 4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }
};

struct GatherTile : Sides<4, 2> {
  template <typename V>
  HWY_INLINE static std::array<V, 2> of(const std::array<V, 4>& m) {
    return {m[0] + (m[1] + m[2]), (m[1] - m[2]) - m[3]};
  }
};

struct SpreadTile : Sides<2, 4> {
  template <typename V>
  HWY_INLINE static std::array<V, 4> of(const std::array<V, 2>& y) {
    return {y[0], y[0] + y[1], y[0] - y[1], hn::Neg(y[1])};
  }
};

struct GatherPatch : Sides<4, 4> {
  static constexpr bool kAccumulates = true;

  template <typename V>
  HWY_INLINE static std::array<V, 4> of(const std::array<V, 4>& m) {
    return {m[0], (m[1] - m[2]) + m[3], (m[1] + m[2]) - m[0], hn::Neg(m[3])};
  }
};

struct SpreadFilter : Sides<3, 4> {
  template <typename V>
  HWY_INLINE static std::array<V, 4> of(const std::array<V, 3>& g) {
    const V half = hn::Set(hn::DFromV<V>(), 0.5F);
    return {g[0], (g[0] + g[2] + g[1]) * half, (g[0] + g[2] - g[1]) * half, g[2]};
  }
};

struct GatherFilter : Sides<4, 3> {
  template <typename V>
  HWY_INLINE static std::array<V, 3> of(const std::array<V, 4>& s) {
    const V half = hn::Set(hn::DFromV<V>(), 0.5F);
    return {s[0] + (s[1] + s[2]) * half, (s[1] - s[2]) * half, (s[1] + s[2]) * half + s[3]};
  }
};

// `source(i)` and `target(i)` give the start of each row of `width` floats, for the places of a square.
template <typename Transform, typename Source, typename Target>
HWY_INLINE void transform_square(int64_t width, const Source& source, const Target& target) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  for_each_piece(width, [&](auto piece, int64_t at) HWY_ATTR {
    using Line = std::array<decltype(hn::Zero(piece)), kIn>;
    std::array<Line, kOut> rows;
    HWY_UNROLL(4)
    for (int x = 0; x < kIn; ++x) {
      Line column;
      HWY_UNROLL(4)
      for (int y = 0; y < kIn; ++y) column[y] = hn::LoadU(piece, source(y * kIn + x) + at);
      const auto done = Transform::of(column);
      HWY_UNROLL(4)
      for (int y = 0; y < kOut; ++y) rows[y][x] = done[y];
    }
    HWY_UNROLL(4)
    for (int y = 0; y < kOut; ++y) {
      const auto done = Transform::of(rows[y]);
      HWY_UNROLL(4)
      for (int x = 0; x < kOut; ++x) {
        float* const place = target(y * kOut + x) + at;
        hn::StoreU(Transform::kAccumulates ? hn::LoadU(piece, place) + done[x] : done[x], piece, place);
      }
    }
  });
}

HWY_INLINE auto row_of(Planes planes, int64_t row) {
  return [start = planes.data + row * planes.row_stride, stride = planes.plane_stride](int plane) {
    return start + plane * stride;
  };
}

// Calls `visit(pixel, term)` for each tile, with the ways to its square of pixels and to its row of the
// planes.
template <int kSide, typename Float, typename Visitor>
HWY_INLINE void for_each_tile(const TileRun& run, Float* images, const Visitor& visit) {
  const TileGrid grid = run.grid;
  int64_t across = run.first % grid.tiles_across;
  int64_t down = run.first / grid.tiles_across % grid.tiles_down;
  int64_t image = run.first / grid.tiles_across / grid.tiles_down;
  for (int64_t tile = 0; tile < run.count; ++tile) {
    Float* pixels[kSide * kSide];
    HWY_UNROLL(16)
    for (int i = 0; i < kSide * kSide; ++i) {
      const int64_t y = 2 * down - grid.top + i / kSide;
      const int64_t x = 2 * across - grid.left + i % kSide;
      const bool is_inside = std::cmp_less(static_cast<uint64_t>(y), grid.height) &&
                             std::cmp_less(static_cast<uint64_t>(x), grid.width);
      pixels[i] =
          is_inside ? images + ((image * grid.height + y) * grid.width + x) * grid.pixel_stride : run.spare;
    }
    visit([&](int i) { return pixels[i]; }, row_of(run.terms, tile));
    if (++across < grid.tiles_across) continue;
    across = 0;
    if (++down < grid.tiles_down) continue;
    down = 0;
    ++image;
  }
}

template <typename Transform>
HWY_FLATTEN void spread(const TileRun& run, const float* images) {
  std::fill_n(run.spare, run.channels, 0.0F);
  for_each_tile<Transform::kIn>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
    transform_square<Transform>(width, pixel, term);
  });
}

template <typename Transform>
HWY_FLATTEN void gather(const TileRun& run, float* images) {
  for_each_tile<Transform::kOut>(run, images, [width = run.channels](auto pixel, auto term) HWY_ATTR {
    transform_square<Transform>(width, term, pixel);
  });
}

template <typename Transform>
HWY_FLATTEN void transform_planes(Planes source, Planes target, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row)
    transform_square<Transform>(columns, row_of(source, row), row_of(target, row));
}

}  // namespace

void add_winograd_routines(Routines& routines) {
  static constexpr WinogradRoutines kTable = {
      spread<SpreadPatch>, gather<GatherTile>, transform_planes<SpreadFilter>,
      gather<GatherPatch>, spread<SpreadTile>, transform_planes<GatherFilter>};
  routines.winograd = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

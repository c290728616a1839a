#pragma once

#include <array>

#include "ir/ops/matmul.h"
#include "vulkan/site.h"

// How a product is cut into the tiles of shaders/tile.glsl.
namespace wootz::vulkan {

struct Tile {
  int64_t rows, columns, depth;     // Of a workgroup's step.
  int64_t row_quads, column_quads;  // Of an invocation's sums.
  int64_t slices;                   // Of the depth. If there are several, both those are 1.

  constexpr int64_t invocations() const { return rows * columns / (16 * row_quads * column_quads) * slices; }
  constexpr int64_t blocks() const { return (rows + columns) * depth / 16; }
  bool operator==(const Tile&) const = default;
};

// With 8 by 8 sums, arithmetic outweighs the reads of shared memory; more would halve the workgroups on a
// core. The others are for products that are narrow, or too small to fill the device with those.
inline constexpr std::array<Tile, 10> kTiles = {{
    {128, 128, 16, 2, 2, 1},
    {128, 64, 8, 2, 2, 1},
    {64, 64, 16, 2, 1, 1},
    {128, 32, 8, 2, 1, 1},
    {32, 32, 32, 1, 1, 2},
    {64, 16, 16, 1, 1, 2},
    {16, 64, 16, 1, 1, 2},
    {16, 16, 64, 1, 1, 8},
    {64, 4, 16, 1, 1, 8},
    {4, 64, 16, 1, 1, 8},
}};

// Where tiles are few, the depth is cut into parts too, and another launch adds them up in order.
struct Tiling {
  Tile tile;
  int64_t parts, part_depth;
};

// The quickest, by a model of the device. Nothing is timed, so runs repeat.
Tiling choose_tiling(const ir::GemmSizes& sizes, const Limits& limits);

struct TiledProduct {
  std::string shader;
  ir::GemmSizes sizes;
  bool a_has_quads, b_has_quads;
  Output result;
  int64_t result_count;

  // Those that follow the tile's own.
  std::vector<Parameter> parameters;
  Dims constants = {};
};

void launch_tiles(const Site& site, const TiledProduct& product);

}  // namespace wootz::vulkan

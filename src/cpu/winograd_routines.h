#pragma once

#include "cpu/routines.h"

// The transforms of Winograd's F(2x2, 3x3). A tile of 2 by 2 outputs reads a patch of 4 by 4 inputs. Once
// patch and filter are each spread into 16 terms, it takes 16 multiplications, where the plain sum takes 36.
namespace wootz::cpu {

inline constexpr int64_t kWinogradTerms = 16;

// A matrix for each term or tap.
struct Planes {
  float* data;
  int64_t plane_stride, row_stride;
};

// A batch of images under a grid of tiles, which are numbered in row-major order.
struct TileGrid {
  int64_t height, width, pixel_stride;
  int64_t top, left;  // How far the grid starts outside an image.
  int64_t tiles_down, tiles_across;
};

// Some channels of some tiles. Each tile is a row of the planes.
struct TileRun {
  const TileGrid& grid;
  int64_t first, count, channels;
  Planes terms;
  float* spare;  // As many floats as channels, which stand for the pixels outside the image.
};

struct WinogradRoutines {
  void (*spread_patches)(const TileRun& run, const float* images);
  void (*gather_tiles)(const TileRun& run, float* images);
  void (*spread_filter)(Planes taps, Planes terms, int64_t rows, int64_t columns);

  // Their transposes, for the gradients. Patches overlap, so the first adds to the images.
  void (*gather_patches)(const TileRun& run, float* images);
  void (*spread_tiles)(const TileRun& run, const float* images);
  void (*gather_filter)(Planes terms, Planes taps, int64_t rows, int64_t columns);
};

}  // namespace wootz::cpu

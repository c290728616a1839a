#pragma once

#include "cpu/routines.h"

// The transforms of Winograd's forms, for tiles of 2 by 2 outputs. Once a tile's patch of inputs and the
// filter are each spread into terms, it takes a multiplication for each term, which is fewer than the plain
// sum takes.
namespace wootz::cpu {

// A square filter and its stride. A stride parts the taps and the input's pixels into phases, by their
// remainders. Each phase is a smaller convolution with no stride, and counts as more input channels.
struct WinogradForm {
  int taps, stride;

  constexpr int phases() const { return stride * stride; }
  constexpr int side() const { return taps / stride; }  // Of a phase's filter.
  constexpr int terms() const { return (side() + 1) * (side() + 1); }

  // The place of a phase's tap among the whole filter's.
  constexpr int64_t tap(int64_t phase, int64_t i) const {
    return (i / side() * stride + phase / stride) * taps + i % side() * stride + phase % stride;
  }
};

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

// Some channels of some tiles. Each tile is a row of the planes, in which a patch's phases lie side by side.
struct TileRun {
  const TileGrid& grid;
  int64_t first, count, channels;
  Planes terms;
  float* spare;  // As many floats as channels, which stand for the pixels outside the image.

  // The rows of pixels, counted through all images, outside which nothing is read or written.
  int64_t first_row = 0, last_row = INT64_MAX;
};

struct WinogradRoutines {
  WinogradForm form;

  void (*spread_patches)(const TileRun& run, const float* images);
  void (*gather_tiles)(const TileRun& run, float* images);
  void (*spread_filter)(Planes taps, Planes terms, int64_t count);  // One row, of one phase's taps.

  // Their transposes, for the gradients. Patches overlap, so the first adds to the images.
  void (*gather_patches)(const TileRun& run, float* images);
  void (*spread_tiles)(const TileRun& run, const float* images);
  void (*gather_filter)(Planes terms, Planes taps, int64_t rows, int64_t columns);  // `rows` for each phase.
};

}  // namespace wootz::cpu

#pragma once

#include "cpu/routines.h"

// The inner loops of convolutions. They read images where they lie, through lists of offsets.
namespace wootz::cpu {

// Where a row starts in the source and in the target.
struct RowPlace {
  int64_t source, target;
};

// A stretch of a product's depth: `length` elements of each row from `source`, and rows of the weights.
struct Segment {
  int64_t source, first_row, length;
};

// target = source * panel, or target += that, for the listed rows and parts of the depth.
struct GatheredProduct {
  std::span<const RowPlace> rows;
  std::span<const Segment> segments;
  const float* source;
  int64_t source_step;  // Within a segment.
  const float* panel;   // Packed: see Packing.
  int64_t columns;
  float* target;
  bool accumulate;
  Lookahead ahead = {};
};

// Pixels that have the same taps, channel by channel. Each tap is a segment of one row of the weights.
struct DepthwisePixels {
  std::span<const RowPlace> rows;
  std::span<const Segment> taps;
  int64_t channels;
  const float* source;
  Lookahead source_ahead, target_ahead;
};

struct ConvolutionRoutines {
  static constexpr int64_t kMostThinColumns = 3;

  void (*multiply)(const GatheredProduct& product);

  // For columns too few to fill a vector, which then runs along the depth. The panel is transposed, and
  // `source_step` is the length of its rows. The segments are contiguous, and whole vectors long.
  void (*multiply_thin)(const GatheredProduct& product);

  void (*filter_depthwise)(const DepthwisePixels& pixels, const float* weights, float* target);

  // Adds to the weights' gradient, given the target's.
  void (*correlate_depthwise)(const DepthwisePixels& pixels, const float* gradient, float* sums);
};

}  // namespace wootz::cpu

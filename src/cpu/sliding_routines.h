#pragma once

#include "cpu/routines.h"

// Depthwise convolution by 3 by 3 taps. A vector of channels keeps its nine weights in registers and slides
// along the rows, so a pixel is loaded three times, not nine.
namespace wootz::cpu {

struct SlidingRows {
  struct Axis {
    int64_t source, target;  // Sizes.
    int64_t padding;         // Before the source. On each side it is at most 1.
  };

  Axis y, x;
  int64_t stride;  // 1 or 2, along both axes.
  int64_t channels;
  int64_t first, count;  // Rows of the target, numbered through all images.
  const float* source;
};

struct SlidingRoutines {
  // With `is_turned`, the taps are read from the last to the first.
  void (*filter)(const SlidingRows& rows, const float* weights, bool is_turned, float* target);

  // Adds to the weights' gradient, given the target's.
  void (*correlate)(const SlidingRows& rows, const float* gradient, float* sums);
};

}  // namespace wootz::cpu

#pragma once

#include "ir/ops/resampling.h"

namespace wootz::cpu {

struct Resampling {
  ir::Taps rows, columns;
  int64_t width, channels;  // Of the input.
  Dims runs = {};           // For each column, how many from it on are plain copies of neighbouring ones.
};

// Each makes one row of the result from one image.
struct ResamplingRoutines {
  using Routine = void (*)(const Resampling& resampling, const float* image, int64_t row, float* result);

  Routine sum, interpolate;
};

}  // namespace wootz::cpu

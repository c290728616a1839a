#pragma once

#include "ir/ops/pooling.h"

namespace wootz::cpu {

// One row of windows. Pointers to images, and to what has their shape, are at the first row that it covers.
struct PoolLine {
  ir::PoolAxis columns;
  int64_t channels;
  int64_t height;  // The rows that it covers.
};

// Where a line's gradient goes: to its rows [first_row, last_row).
struct PoolTarget {
  float* data;
  int64_t first_row, last_row;
  bool accumulate;
};

struct PoolingRoutines {
  void (*maximum)(const PoolLine& line, const float* images, float* result);
  void (*average)(const PoolLine& line, const float* images, float* result);
  void (*maximum_tangent)(const PoolLine& line, const float* images, const float* tangent, float* result);
  void (*maximum_gradient)(const PoolLine& line, const float* images, const float* cotangent,
                           const PoolTarget& target);
  void (*average_gradient)(const PoolLine& line, const float* cotangent, const PoolTarget& target);
};

}  // namespace wootz::cpu

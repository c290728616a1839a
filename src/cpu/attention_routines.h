#pragma once

#include <cstdint>

namespace wootz::cpu {

// These work on each row of dense matrices. They read and write up to a vector past the last row, and the
// result is none of the operands.
struct AttentionRoutines {
  // result = softmax(logits * scale)
  void (*softmax)(const float* logits, float scale, int64_t rows, int64_t columns, float* result);

  // result = (cotangent - sum(cotangent * softmax)) * softmax * scale
  void (*softmax_gradient)(const float* cotangent, const float* softmax, float scale, int64_t rows,
                           int64_t columns, float* result);
};

}  // namespace wootz::cpu

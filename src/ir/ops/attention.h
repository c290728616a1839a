#pragma once

#include <optional>

#include "ir/ops/window.h"

namespace wootz::ir {

// Work on a stack of score matrices that a back end can do some rows at a time, so that the whole stack is
// never in memory. Attention is one such node, and its gradient another. A primitive.
//
// The attribute "scores" is the stack's shape, [items, rows, columns]. The region "body" is the plain
// spelling, of at most kMaxAttentionNodes nodes. Besides inputs and aliases, it has:
//
// - kGemm nodes that make scores from two operands. An operand is an input, or a window on one that is a
//   Stack.
// - Other values with an element for each score, or for each row: kPhiloxUniform, or windows on inputs.
// - Float and bool work on all those: kElementwise, kSoftmax and kReduceMiddle along the rows, and windows
//   that spread a value over its row.
// - kGemm nodes that multiply scores by an operand. Each is an output, as it stands or through a window that
//   has a `placement`.
extern const Op kAttention;

inline constexpr int kMaxAttentionNodes = 256;

// Matrices within a flat buffer. One of the two strides is 1.
struct Stack {
  Window items;  // Where each starts.
  int64_t rows, columns, row_stride, column_stride;

  // The elements of a window as [items, rows, columns], if they lie so.
  static std::optional<Stack> of(const Window& window, const Shape& shape);

  Stack transposed() const { return {items, columns, rows, column_stride, row_stride}; }
};

// Where a window puts the matrices of a tensor of `shape`, if it only permutes the tensor's axes.
std::optional<Stack> placement(const Window& window, const Shape& shape);

}  // namespace wootz::ir

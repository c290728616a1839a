#pragma once

#include "ir/builder.h"

// The primitives that move elements. Every reshape, slice, transposition, broadcast and pad lowers to them.
namespace wootz::ir {

// A strided pattern over a flat buffer: the element at index i lies at `offset + dot(i, strides)`.
struct Window {
  Shape shape;
  Dims strides;
  int64_t offset = 0;

  static Window whole(const Shape& shape) { return {shape, row_major_strides(shape), 0}; }
  static Window of(const Attributes& attributes);                   // Of a kWindow.
  static std::vector<Window> all_of(const Attributes& attributes);  // Of a kEmbed.

  // The same elements in the same order, on as few axes as possible, and at least one.
  Window collapsed() const;

  // Where the element with this row-major position lies.
  int64_t locate(int64_t position) const;
};

// These add a primitive to a fixed graph, unless it would do nothing.
Value alias(Builder& builder, Value x, const Shape& shape);
Value read_window(Builder& builder, Value x, const Window& window);
Value broadcast(Builder& builder, Value x, const Shape& shape);

// A tensor of `shape`, with `x` in the window and the scalar `background` elsewhere.
Value embed(Builder& builder, Value x, Value background, const Window& window, const Shape& shape);

// (x; "shape"): the same elements. It costs nothing.
extern const Op kAlias;

// (x; "shape", "strides", "offset"): the elements of a window on x.
extern const Op kWindow;

// (parts..., background; "shape", "strides", "offsets", "whole"): as `embed`, with a window of that shape and
// those strides at each offset. No two elements of the windows coincide.
extern const Op kEmbed;

// (matrices...) with one number of rows: side by side.
extern const Op kJoin;

}  // namespace wootz::ir

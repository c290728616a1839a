#pragma once

#include "ir/builder.h"

// Composites that take parts of a tensor. Operands in capitals are static, and are int32 or int64.
namespace wootz::ir {

// (x, BEGIN, SIZES). A size of -1 runs to the end.
extern const Op kSlice;

// (x, BEGIN, END, STEPS; "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"):
// numpy's basic indexing. Bit i of a mask says that entry i has no start, has no end, is `...`, is `None`, or
// is a plain integer.
extern const Op kStridedSlice;

// The attributes of one whose entries all have a start and an end.
Attributes no_slice_masks();

// (part, SHAPE, BEGIN, END, STEPS; the same masks): zeros of SHAPE, with `part` in that slice.
extern const Op kStridedUnslice;

// (x, SIZES, AXIS; "parts"). One size may be -1; if SIZES is empty, the parts are equal.
extern const Op kSplit;

}  // namespace wootz::ir

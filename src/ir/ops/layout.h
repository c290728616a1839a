#pragma once

#include "ir/builder.h"

// Composites that rearrange a whole tensor. Each comment gives (operands; attributes). Operands in capitals
// are static, and are int32 or int64.
namespace wootz::ir {

// (x, SHAPE). One size may be -1.
extern const Op kReshape;

// (x, AXIS): with a new axis of size 1.
extern const Op kExpandDims;

// (x, AXES): without those axes of size 1, or without all such if AXES is empty.
extern const Op kSqueeze;

// (x, PERMUTATION).
extern const Op kTranspose;

// (x, AXES).
extern const Op kReverse;

// (x, SHAPE).
extern const Op kBroadcastTo;

// (x, MULTIPLES).
extern const Op kTile;

// (x, value, PADDINGS [rank, 2]).
extern const Op kPad;

// (parts..., AXIS).
extern const Op kConcat;

}  // namespace wootz::ir

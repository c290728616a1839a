#pragma once

#include "ir/builder.h"

// Composites that move blocks of pixels to another axis, and back. Operands in capitals are static.
namespace wootz::ir {

// (x [batch, spatial..., rest...], BLOCK [n], PADDINGS [n, 2]): x, padded with zeros, as a batch for each
// place in a block.
extern const Op kSpaceToBatch;

// (x, BLOCK, CROPS): the reverse.
extern const Op kBatchToSpace;

// (images; "block"): each square of that side becomes one pixel with all its channels. And the reverse.
extern const Op kSpaceToDepth;
extern const Op kDepthToSpace;

}  // namespace wootz::ir

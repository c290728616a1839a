#pragma once

#include "ir/graph.h"

namespace wootz::passes {

// The last stage of `simplify`. The gradient of a tensor that was cut into slices is a sum of whole tensors,
// each zero outside one slice. As one tensor with all the slices, its cost is not the square of their number.
ir::Graph merge_embeddings(ir::Graph graph);

}  // namespace wootz::passes

#pragma once

#include "ir/graph.h"

namespace wootz::passes {

// Keeps the order of a pruned graph, but runs a node as soon as it can if that takes no more memory. So a
// weight's gradient and its update read their operands from the cache, and let go of them early.
ir::Graph schedule(const ir::Graph& graph);

}  // namespace wootz::passes

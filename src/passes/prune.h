#pragma once

#include "ir/graph.h"

namespace wootz::passes {

// As `prune`, but a graph that would stay the same is not copied. Copies are most of a large graph's
// compiling.
ir::Graph pruned(ir::Graph graph);

}  // namespace wootz::passes

#pragma once

#include "ir/graph.h"

namespace wootz::ir {

// Throws unless every value is made before it is used, every node's types follow from its op's rules, and a
// fixed graph has only primitives. Regions are checked too.
void verify(const Graph& graph);

}  // namespace wootz::ir

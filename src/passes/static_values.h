#pragma once

#include <vector>

#include "ir/graph.h"

namespace wootz::passes {

// Marks the outputs of a generic graph that follow from shapes, constants and the marked inputs. Those must
// include the ones that `find_static_inputs` marks.
std::vector<bool> find_static_outputs(const ir::Graph& graph, const std::vector<bool>& inputs);

}  // namespace wootz::passes

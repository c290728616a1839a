#pragma once

#include <vector>

#include "base/function_ref.h"
#include "ir/backend.h"

// Each pass makes a new graph with the same inputs and outputs.
namespace wootz::passes {

// Marks the inputs of a generic graph whose values, and not only whose shapes, decide shapes.
std::vector<bool> find_static_inputs(const ir::Graph& graph);

// The fixed graph for these inputs. The values of the static ones become constants.
ir::Graph specialize(const ir::Graph& graph, ir::Operands inputs);

// Drops what no output needs, and orders the rest so that a value is used soon after it is made.
ir::Graph prune(const ir::Graph& graph);

// Computes small results of constants now.
ir::Graph fold(const ir::Graph& graph);

// Replaces ops with cheaper ones.
ir::Graph simplify(const ir::Graph& graph);

// Computes equal nodes once.
ir::Graph share(const ir::Graph& graph);

// Does what is done to each slice of a tensor once, to the whole.
ir::Graph reroll(const ir::Graph& graph);

// Puts every element-wise node, and the broadcasts and slices that feed it, in a kFused node.
ir::Graph fuse(const ir::Graph& graph);

// Runs all those on a fixed graph, and shows `observe` the result of each.
ir::Graph optimize(ir::Graph graph, FunctionRef<void(const char* pass, const ir::Graph&)> observe);

// Gives each value a place. Values whose lives do not overlap share the arena's bytes.
ir::MemoryPlan plan_memory(const ir::Graph& graph);

}  // namespace wootz::passes

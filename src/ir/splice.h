#pragma once

#include <vector>

#include "base/function_ref.h"
#include "ir/builder.h"

// Copying nodes from one generic graph to another.
namespace wootz::ir {

// Marks the nodes that `values` follow from, their own among them.
std::vector<bool> ancestors_of(const Graph& graph, const Values& values);

// Adds what the outputs of `graph` need, on `inputs`, and gives those outputs. `scope`, unless it is empty,
// leads the nodes' sources.
Values splice(Builder& builder, const Graph& graph, const Values& inputs, const std::string& scope = "");

// The graph from `inputs`, which may be any values, to `outputs`, which must follow from those and from
// constants.
Graph extract(const Graph& graph, const Values& inputs, const Values& outputs);

// Sees node `id` with its operands as values of the new graph, and gives what stands for it, if not a copy.
using Replacement = FunctionRef<std::optional<Values>(Builder&, int id, const Node& node)>;

// A copy through `replace`, with the same inputs, and no node that the outputs do not need.
Graph transform(const Graph& graph, Replacement replace);

}  // namespace wootz::ir

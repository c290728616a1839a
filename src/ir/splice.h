#pragma once

#include <vector>

#include "ir/builder.h"

// Copying nodes from one generic graph to another.
namespace wootz::ir {

// Marks the nodes that `values` follow from, their own among them.
std::vector<bool> ancestors_of(const Graph& graph, const Values& values);

// Adds what the outputs of `graph` need, on `inputs`, and gives those outputs. `scope`, unless it is empty,
// leads the nodes' sources.
Values splice(Builder& builder, const Graph& graph, const Values& inputs, const std::string& scope = "");

// The graph from `inputs` to `outputs`, which must follow from those and from constants.
Graph extract(const Graph& graph, const Values& inputs, const Values& outputs);

}  // namespace wootz::ir

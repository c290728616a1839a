#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "ir/builder.h"

namespace wootz::passes {

// Sees a node whose operands are already values of the new graph, and gives its replacement, if it has one.
using Rule = FunctionRef<std::optional<ir::Values>(ir::Builder&, const ir::Node&)>;

// Copies a fixed graph node by node through `rule`.
ir::Graph rewrite(const ir::Graph& graph, Rule rule);

// Adds the like of `node`, on other operands.
ir::Values copy_node(ir::Builder& builder, const ir::Node& node, ir::Values operands);

// Adds a node of `graph` on what its operands have become, and notes it in `mapped`.
void keep_node(ir::Builder& builder, const ir::Graph& graph, int id, ir::ValueMap<ir::Value>& mapped);

// Adds the inputs of `graph`, and notes them in `mapped`.
void copy_inputs(ir::Builder& builder, const ir::Graph& graph, ir::ValueMap<ir::Value>& mapped);

// The nodes that read each value, in order, and through any aliases. An output is read by `graph.size()`.
ir::ValueMap<std::vector<int>> find_readers(const ir::Graph& graph);

// The regions of a scan or a branch, by name.
std::vector<std::pair<std::string, ir::Region>> control_regions(const ir::Node& node);

}  // namespace wootz::passes

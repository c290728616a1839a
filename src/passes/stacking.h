#pragma once

#include <vector>

#include "ir/builder.h"

// Does a node's work for many sets of operands at once.
namespace wootz::passes {

// An operand of all the sets: one for each, stacked along a new first axis, or else the same for all.
struct Stack {
  ir::Value value;
  bool varies = false;
};

// Whether `add_stacked` takes a node of `graph`, if the operands so marked vary.
bool can_stack(const ir::Graph& graph, const ir::Node& node, const std::vector<bool>& varies);

// Adds what gives the node's results for each of `count` sets, stacked.
ir::Values add_stacked(ir::Builder& builder, const ir::Node& node, const std::vector<Stack>& operands,
                       int64_t count);

// As `add_stacked`, but if no operand varies, the node is added as it is.
std::vector<Stack> add_for_all(ir::Builder& builder, const ir::Node& node, const std::vector<Stack>& operands,
                               int64_t count);

}  // namespace wootz::passes

#pragma once

#include <variant>
#include <vector>

#include "ir/builder.h"
#include "passes/list.h"

// The ops of ir/ops/list.h, spelled in a fixed graph.
namespace wootz::passes {

// What a value of a generic graph has become in a fixed one.
using Symbol = std::variant<ir::Value, List>;
using Symbols = std::vector<Symbol>;

// Gives nothing if the node is no op on lists.
std::optional<Symbols> lower_list_op(ir::Builder& builder, const ir::Node& node, const Symbols& operands);

// The value of an operand SHAPE.
PartialShape evaluate_partial_shape(ir::Builder& builder, ir::Value shape);

// What `node`, which reads an item or stacks all, gets. `known` is its SHAPE.
ir::Type type_of_read(const ir::Builder& builder, const ir::Node& node, const List& list,
                      const std::optional<Item>& item, const PartialShape& known);

// An item of this type as a tensor, and the stack of many. Throws if one has another shape.
ir::Value read_item(ir::Builder& builder, const std::optional<Item>& item, const ir::Type& type);
ir::Value stack_items(ir::Builder& builder, const Items& items, const ir::Type& type);

}  // namespace wootz::passes

#pragma once

#include <vector>

#include "ir/op.h"

// Runs fixed graphs with the plain references: slowly, and as simply as can be.
namespace wootz::ir {

std::vector<Tensor> run_reference(const Node& node, Operands operands);

std::vector<Tensor> interpret(const Graph& graph, Operands inputs);

}  // namespace wootz::ir

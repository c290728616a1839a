#include "base/error.h"
#include "ir/ops/shape_arithmetic.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

std::vector<bool> find_static_inputs(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    const bool all = needed[id] && !node.is(kShapeOf);
    const size_t first = all ? 0 : node.operands.size() - node.op->static_operands;
    for (size_t i = first; i < node.operands.size(); ++i) needed[node.operands[i].node] = true;
  }
  std::vector<bool> inputs;
  for (const Value input : graph.inputs()) inputs.push_back(needed[input.node]);
  return inputs;
}

Graph specialize(const Graph& graph, Operands inputs) {
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  const std::vector<bool> is_static = find_static_inputs(graph);
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs()[i];
    require(inputs[i].dtype() == graph.dtype(input), "input ", i, " is ", inputs[i].dtype(), ", but must be ",
            graph.dtype(input));
    builder.set_source(graph.producer(input).source);
    mapped[input] = builder.input({inputs[i].dtype(), inputs[i].shape()});
    if (is_static[i]) mapped[input] = builder.constant(inputs[i].clone());
  }
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!node.is(kInput)) mapped.set(id, copy_node(builder, node, mapped.at(node.operands)));
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace wootz::passes

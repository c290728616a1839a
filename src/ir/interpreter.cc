#include "ir/interpreter.h"

#include "base/error.h"

namespace wootz::ir {

std::vector<Tensor> run_reference(const Node& node, Operands operands) {
  if (node.is(kConstant)) return {node.attributes.get<Tensor>("value")};
  std::vector<Tensor> results;
  results.reserve(node.results.size());
  for (const Type& type : node.results) results.emplace_back(type.dtype, type.shape.value());
  try {
    node.op->reference(node.attributes, operands, results);
  } catch (const Error& error) {
    throw error.within(node.label());
  }
  return results;
}

std::vector<Tensor> interpret(const Graph& graph, Operands inputs) {
  require(graph.is_fixed(), "only a fixed graph can run");
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  ValueMap<Tensor> tensors(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs()[i];
    require(graph.type(input) == Type{inputs[i].dtype(), inputs[i].shape()}, "input ", i, " is ",
            inputs[i].dtype(), inputs[i].shape(), ", but must be ", graph.dtype(input), graph.shape(input));
    tensors[input] = inputs[i];
  }
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!node.is(kInput)) tensors.set(id, run_reference(node, tensors.at(node.operands)));
  }
  return tensors.at(graph.outputs());
}

}  // namespace wootz::ir

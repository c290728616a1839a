#include "base/error.h"
#include "ir/ops/control.h"
#include "ir/ops/list.h"
#include "ir/ops/shape_arithmetic.h"
#include "passes/lowering.h"
#include "passes/passes.h"

namespace wootz::passes {

using namespace ir;

namespace {

std::vector<bool> either(std::vector<bool> marks, const std::vector<bool>& others) {
  for (size_t i = 0; i < std::min(marks.size(), others.size()); ++i) marks[i] = marks[i] || others[i];
  return marks;
}

// The operands whose values must be known, if those of the marked results must.
std::vector<bool> find_static_operands(const Node& node, const std::vector<bool>& results) {
  const auto inputs_of = [&](const char* region, const std::vector<bool>& outputs) {
    return find_static_inputs(*node.attributes.get<Region>(region), outputs);
  };
  if (node.is(kBranch)) {
    std::vector<bool> operands = either(inputs_of("then", results), inputs_of("else", results));
    operands.push_back(true);
    return operands;
  }
  if (node.is(kLoop)) {
    std::vector<bool> operands = either(inputs_of("condition", {true}), results);
    for (std::vector<bool> before; before != operands;) {
      before = operands;
      operands = either(operands, inputs_of("body", operands));
    }
    return operands;
  }
  const bool reads =
      !node.is(kShapeOf) && !node.is(kListLength) && !node.is(kItemShape) && !node.is(kZeroList);
  std::vector<bool> operands(node.operands.size(), reads && std::ranges::count(results, true) > 0);
  std::fill(operands.end() - node.op->static_operands, operands.end(), true);
  return operands;
}

Graph lower_for(const Graph& graph, Operands inputs, bool rolls) {
  const std::vector<bool> is_static = find_static_inputs(graph);
  Builder builder(Graph::Kind::kFixed);
  Symbols symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs()[i];
    require(inputs[i].dtype() == graph.dtype(input), "input ", i, " is ", inputs[i].dtype(), ", but must be ",
            graph.dtype(input));
    builder.set_source(graph.producer(input).source);
    const Value value = builder.input({inputs[i].dtype(), inputs[i].shape()});
    symbols.emplace_back(is_static[i] ? builder.constant(inputs[i].clone()) : value);
  }
  Values outputs;
  for (const Symbol& output : Lowerer(builder, rolls).lower(graph, symbols)) {
    require(std::holds_alternative<Value>(output), "a graph cannot give a list");
    outputs.push_back(std::get<Value>(output));
  }
  return std::move(builder).finish(outputs);
}

}  // namespace

std::vector<bool> find_static_inputs(const Graph& graph, const std::vector<bool>& outputs) {
  ValueMap<bool> needed(graph);
  for (size_t i = 0; i < std::min(outputs.size(), graph.outputs().size()); ++i) {
    if (outputs[i]) needed[graph.outputs()[i]] = true;
  }
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    std::vector<bool> results(node.results.size());
    for (int i = 0; i < std::ssize(node.results); ++i) results[i] = needed[{id, i}];
    const std::vector<bool> operands = find_static_operands(node, results);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) needed[node.operands[i]] = true;
    }
  }
  return needed.at(graph.inputs());
}

Graph specialize(const Graph& graph, Operands inputs) {
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  try {
    return lower_for(graph, inputs, true);
  } catch (const Error& error) {
    // A scan may hide a value that turns out to decide a shape.
    if (error.code() != ErrorCode::kUnsupported) throw;
    return lower_for(graph, inputs, false);
  }
}

}  // namespace wootz::passes

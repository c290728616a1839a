// Which values of a generic graph must be known while it is compiled, and which can be.

#include "ir/ops/control.h"
#include "ir/ops/list.h"
#include "ir/ops/shape_arithmetic.h"
#include "passes/passes.h"

namespace wootz::passes {

using namespace ir;

namespace {

std::vector<bool> either(std::vector<bool> marks, const std::vector<bool>& others) {
  for (size_t i = 0; i < std::min(marks.size(), others.size()); ++i) marks[i] = marks[i] || others[i];
  return marks;
}

std::vector<bool> both(std::vector<bool> marks, const std::vector<bool>& others) {
  for (size_t i = 0; i < std::min(marks.size(), others.size()); ++i) marks[i] = marks[i] && others[i];
  return marks;
}

bool reads_elements(const Node& node) {
  return !node.is(kShapeOf) && !node.is(kListLength) && !node.is(kItemShape) && !node.is(kZeroList);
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
  std::vector<bool> operands(node.operands.size(),
                             reads_elements(node) && std::ranges::count(results, true) > 0);
  std::fill(operands.end() - node.op->static_operands, operands.end(), true);
  return operands;
}

// The results whose values are known, if those of the marked operands are.
std::vector<bool> find_static_results(const Node& node, std::vector<bool> operands) {
  const auto outputs_of = [&](const char* region) {
    return find_static_outputs(*node.attributes.get<Region>(region), operands);
  };
  if (node.is(kBranch)) return both(outputs_of("then"), outputs_of("else"));
  if (node.is(kLoop)) {
    for (std::vector<bool> before; before != operands;) {
      before = operands;
      operands = both(operands, outputs_of("body"));
    }
  } else {
    operands.assign(node.results.size(), !reads_elements(node) || std::ranges::count(operands, false) == 0);
  }
  operands.resize(node.results.size());
  return operands;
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

std::vector<bool> find_static_outputs(const Graph& graph, const std::vector<bool>& inputs) {
  ValueMap<bool> known(graph);
  for (size_t i = 0; i < graph.inputs().size(); ++i) known[graph.inputs()[i]] = inputs[i];
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!node.is(kInput)) known.set(id, find_static_results(node, known.at(node.operands)));
  }
  return known.at(graph.outputs());
}

}  // namespace wootz::passes

#include "ir/autodiff.h"

#include "base/error.h"
#include "ir/ops/training.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

bool can_vary(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kList; }

// Marks the operands of `node` through which a derivative can pass.
std::vector<bool> varying_operands(const Node& node, const ValueMap<bool>& varies) {
  std::vector<bool> marks(node.operands.size());
  if (node.is(kStopGradient)) return marks;
  for (int i = 0; i < std::ssize(marks) - node.op->static_operands; ++i) marks[i] = varies[node.operands[i]];
  return marks;
}

bool has_any(const std::vector<bool>& marks) { return std::ranges::count(marks, true) > 0; }

// Marks the values that vary smoothly with `inputs`.
ValueMap<bool> find_varying(const Graph& graph, const Values& inputs) {
  ValueMap<bool> varies(graph);
  for (const Value input : inputs) varies[input] = can_vary(graph.dtype(input));
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!has_any(varying_operands(node, varies))) continue;
    for (int i = 0; i < std::ssize(node.results); ++i) varies[{id, i}] = can_vary(node.results[i].dtype);
  }
  return varies;
}

}  // namespace

// Nodes are in an order in which they can run, so going back, each has all its cotangents when its turn
// comes.
std::vector<std::optional<Value>> differentiate(Builder& builder, const Values& outputs,
                                                const Values& cotangents, const Values& inputs) {
  const Graph& graph = builder.graph();
  const int size = graph.size();
  const ValueMap<bool> varies = find_varying(graph, inputs);
  ValueMap<std::optional<Value>> sums(graph);
  const auto add = [&](Value value, Value cotangent) {
    std::optional<Value>& sum = sums[value];
    sum = sum ? (Term{&builder, *sum} + Term{&builder, cotangent}).value : cotangent;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (varies[outputs[i]]) add(outputs[i], cotangents.at(i));
  }
  for (int id = size - 1; id >= 0; --id) {
    const Node& node = graph.node(id);  // Only until the rule adds to the graph.
    Pullback::Cotangents of_results;
    for (int i = 0; i < std::ssize(node.results); ++i) of_results.push_back(sums[{id, i}]);
    std::vector<bool> wanted = varying_operands(node, varies);
    if (of_results == Pullback::Cotangents(of_results.size()) || !has_any(wanted)) continue;
    if (node.op->gradient == nullptr) fail(ErrorCode::kUnsupported, node.label(), " has no gradient");

    builder.set_source(node.source);
    Pullback pullback(builder, id, std::move(of_results), std::move(wanted));
    node.op->gradient(pullback);
    for (int i = 0; i < pullback.size(); ++i) {
      if (const std::optional<Value> given = pullback.given()[i]) add(pullback[i].value, *given);
    }
  }
  builder.set_source("");
  return sums.at(inputs);
}

}  // namespace wootz::ir

#include "ir/ops/fused.h"
#include "ir/ops/window.h"
#include "passes/fusion.h"
#include "passes/merge.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

Graph attach_heads(const Graph& graph) {
  // No other operand of a value's first reader can depend on the value.
  const ValueMap<std::vector<int>> readers = find_readers(graph);

  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  ValueMap<bool> has_moved(graph);
  copy_inputs(builder, graph, mapped);
  // The aliases of a product that has moved may have been made of its old copy.
  const auto renew = [&](const Values& values) {
    for (const Value value : values) {
      const Value holder = unaliased(graph, value);
      if (has_moved[holder]) mapped[value] = alias(builder, mapped[holder], graph.shape(value));
    }
    return mapped.at(values);
  };
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (node.is(kInput)) continue;
    const Values operands = renew(node.operands);
    const auto found = std::ranges::find_if(node.operands, [&](Value operand) {
      const Value value = unaliased(graph, operand);
      return can_be_head(graph.producer(value)) && graph.count(value) >= kLeastMergedCount &&
             readers[value].front() == id && streams(graph, node, value);
    });
    if (found == node.operands.end()) {
      mapped.set(id, copy_node(builder, node, operands));
      continue;
    }
    const Value head = unaliased(graph, *found);
    has_moved[head] = readers[head].back() != id;
    renew(graph.producer(head).operands);
    Values results = merge(builder, graph, mapped, {head}, node, has_moved[head] ? Values{head} : Values{});
    if (has_moved[head]) mapped[head] = results.back();
    results.resize(node.results.size());
    mapped.set(id, results);
  }
  Values outputs = renew(graph.outputs());
  return std::move(builder).finish(std::move(outputs));
}

}  // namespace wootz::passes

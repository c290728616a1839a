// An embedding's gradient is a few rows, spread over a table of zeros for the optimizer's dense update. That
// update is bound by memory, and so it gains by making each tile of the table where it needs it.

#include "ir/ops/fused.h"
#include "ir/ops/indexing.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

bool is_sparse_scatter(const Graph& graph, Value value) {
  const Node& node = graph.producer(value);
  return node.is(kScatterAdd) && graph.dtype(value) == DType::kFloat32 &&
         graph.count(value) >= std::max(kLeastMergedCount, graph.count(node.operands[0]));
}

// A chain sorts one list of ids, and its errors name one source.
bool are_alike(const Graph& graph, Value first, Value second) {
  const auto ids = [&](Value scatter) { return unaliased(graph, graph.producer(scatter).operands[1]); };
  return ids(first) == ids(second) && graph.shape(first) == graph.shape(second);
}

}  // namespace

Graph attach_scatters(const Graph& graph) {
  const ValueMap<std::vector<int>> readers = find_readers(graph);
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (node.is(kInput)) continue;
    Values scatters;
    for (const Value operand : node.operands) {
      const Value value = unaliased(graph, operand);
      if (node.is(kFused) && is_sparse_scatter(graph, value) && readers[value].front() == id &&
          readers[value].back() == id && std::ranges::count(scatters, value) == 0 &&
          (scatters.empty() || are_alike(graph, scatters.front(), value)) && streams(graph, node, value))
        scatters.push_back(value);
    }
    if (scatters.empty()) {
      keep_node(builder, graph, id, mapped);
    } else {
      mapped.set(id, merge(builder, graph, mapped, scatters, node));
    }
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace wootz::passes

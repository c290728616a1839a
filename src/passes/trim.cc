// TensorFlow's loops carry and push much that nothing reads, and so does a gradient that nobody asks for.

#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/scan_editor.h"

namespace wootz::passes {

using namespace ir;

namespace {

void mark_operands(const Node& node, ValueMap<bool>& read) {
  for (const Value operand : node.operands) read[operand] = true;
}

bool is_read(const Graph& graph, int id, const ValueMap<bool>& read) {
  for (Value value{id, 0}; value.index < std::ssize(graph.node(id).results); ++value.index) {
    if (read[value]) return true;
  }
  return false;
}

// Marks the operands of a scan that its marked results need, and then the states among those as results.
void mark_scan(const Node& node, int id, ValueMap<bool>& read) {
  const Scan scan = Scan::of(node.attributes);
  const Graph& body = *scan.body;
  const std::vector<int> states = scan.states();
  ValueMap<bool> inside(body);
  for (bool grew = true; std::exchange(grew, false);) {
    for (int i = 0; i < std::ssize(node.results); ++i) {
      if (read[{id, i}]) inside[body.outputs()[i]] = true;
    }
    for (int other = body.size() - 1; other >= 0; --other) {
      if (is_read(body, other, inside)) mark_operands(body.node(other), inside);
    }
    for (int i = 0; i < std::ssize(states); ++i) {
      if (read[{id, i}]) inside[body.inputs()[states[i]]] = true;
      if (inside[body.inputs()[states[i]]] && !std::exchange(read[{id, i}], true)) grew = true;
    }
  }
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (inside[body.inputs()[i]]) read[node.operands[i]] = true;
  }
}

// Zeros stand in for the results that only dead nodes read.
Values add_trimmed(Builder& builder, const Node& node, int id, const ValueMap<bool>& read) {
  ScanEditor editor(builder, node);
  std::vector<bool> states;
  Values stacked;
  for (int i = 0; i < std::ssize(node.results); ++i) {
    if (states.size() < editor.state_count()) {
      states.push_back(read[{id, i}]);
    } else if (read[{id, i}]) {
      stacked.push_back(editor.body().outputs()[i]);
    }
  }
  editor.rebuild(states, stacked);
  Values results;
  for (int i = 0; i < std::ssize(node.results); ++i) {
    if (!read[{id, i}]) {
      results.push_back(
          broadcast(builder, builder.scalar(node.results[i].dtype, 0), node.results[i].shape.value()));
    } else {
      results.push_back(i < std::ssize(states) ? editor.last_value(i)
                                               : editor.stack(editor.body().outputs()[i]));
    }
  }
  return results;
}

}  // namespace

Graph trim(const Graph& graph) {
  ValueMap<bool> read(graph);
  for (const Value output : graph.outputs()) read[output] = true;
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (!is_read(graph, id, read)) continue;
    graph.node(id).is(kScanLoop) ? mark_scan(graph.node(id), id, read) : mark_operands(graph.node(id), read);
  }
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).is(kInput)) continue;
    if (!graph.node(id).is(kScanLoop)) {
      keep_node(builder, graph, id, mapped);
      continue;
    }
    Node node = graph.node(id);
    node.operands = mapped.at(node.operands);
    mapped.set(id, add_trimmed(builder, node, id, read));
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace wootz::passes

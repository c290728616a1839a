#include "passes/rewrite.h"

#include "ir/ops/control.h"
#include "ir/ops/window.h"

namespace wootz::passes {

using namespace ir;

namespace {

Node with_operands(Node node, const ValueMap<Value>& mapped) {
  for (Value& operand : node.operands) operand = mapped[operand];
  return node;
}

}  // namespace

Graph rewrite(const Graph& graph, Rule rule) {
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).is(kInput)) continue;
    Node node = with_operands(graph.node(id), mapped);
    builder.set_source(node.source);
    const std::optional<Values> replacement = rule(builder, node);
    if (replacement) {
      mapped.set(id, *replacement);
    } else {
      mapped.set(id, builder.add_again(std::move(node), graph, graph.node(id).operands));
    }
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

Values copy_node(Builder& builder, const Node& node, Values operands) {
  builder.set_source(node.source);
  return builder.add_all(*node.op, std::move(operands), node.attributes);
}

void keep_node(Builder& builder, const Graph& graph, int id, ValueMap<Value>& mapped) {
  mapped.set(id, builder.add_again(with_operands(graph.node(id), mapped), graph, graph.node(id).operands));
}

void copy_inputs(Builder& builder, const Graph& graph, ValueMap<Value>& mapped) {
  for (const Value input : graph.inputs()) {
    builder.set_source(graph.producer(input).source);
    mapped[input] = builder.input(graph.type(input));
  }
}

ValueMap<std::vector<int>> find_readers(const Graph& graph) {
  ValueMap<std::vector<int>> readers(graph);
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).is(kAlias)) continue;
    for (const Value operand : graph.node(id).operands) readers[unaliased(graph, operand)].push_back(id);
  }
  for (const Value output : graph.outputs()) readers[unaliased(graph, output)].push_back(graph.size());
  return readers;
}

std::vector<std::pair<std::string, Region>> control_regions(const Node& node) {
  std::vector<std::pair<std::string, Region>> regions;
  if (!node.is(kScanLoop) && !node.is(kBranch)) return regions;
  for (const Attributes::Entry& entry : node.attributes.entries()) {
    if (const auto* region = std::get_if<Region>(&entry.value)) regions.emplace_back(entry.name, *region);
  }
  return regions;
}

}  // namespace wootz::passes

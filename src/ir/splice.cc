#include "ir/splice.h"

#include "base/error.h"

namespace wootz::ir {
namespace {

Values copy_ancestors(Builder& builder, const Graph& graph, const Values& from, const Values& to,
                      const Values& outputs, const std::string& scope) {
  ValueMap<Value> mapped(graph);
  for (size_t i = 0; i < from.size(); ++i) mapped[from[i]] = to[i];
  const std::vector<bool> is_needed = ancestors_of(graph, outputs);
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!is_needed[id]) continue;
    if (node.is(kInput)) {
      if (mapped[{id, 0}] == Value{})
        fail(ErrorCode::kInternal, node.label(), " is needed, but is not given");
      continue;
    }
    builder.set_source(scope.empty() || node.source.empty() ? scope + node.source
                                                            : scope + '/' + node.source);
    mapped.set(id, builder.add_all(*node.op, mapped.at(node.operands), node.attributes));
  }
  return mapped.at(outputs);
}

}  // namespace

std::vector<bool> ancestors_of(const Graph& graph, const Values& values) {
  std::vector<bool> marks(graph.size());
  for (const Value value : values) marks[value.node] = true;
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (!marks[id]) continue;
    for (const Value operand : graph.node(id).operands) marks[operand.node] = true;
  }
  return marks;
}

Values splice(Builder& builder, const Graph& graph, const Values& inputs, const std::string& scope) {
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  return copy_ancestors(builder, graph, graph.inputs(), inputs, graph.outputs(), scope);
}

Graph extract(const Graph& graph, const Values& inputs, const Values& outputs) {
  Builder builder(Graph::Kind::kGeneric);
  Values copies;
  for (const Value input : inputs) {
    builder.set_source(graph.producer(input).source);
    copies.push_back(builder.input({graph.dtype(input), std::nullopt}));
  }
  Values results = copy_ancestors(builder, graph, inputs, copies, outputs, "");
  return std::move(builder).finish(std::move(results));
}

}  // namespace wootz::ir

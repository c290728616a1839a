#include "ir/splice.h"

#include "base/error.h"

namespace wootz::ir {
namespace {

// What is behind a value that is `given` is not needed for its sake.
std::vector<bool> find_needed(const Graph& graph, const Values& values, const ValueMap<Value>& given) {
  std::vector<bool> marks(graph.size());
  const auto need = [&](Value value) { marks[value.node] = marks[value.node] || given[value] == Value{}; };
  std::ranges::for_each(values, need);
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (marks[id]) std::ranges::for_each(graph.node(id).operands, need);
  }
  return marks;
}

Values copy_ancestors(Builder& builder, const Graph& graph, const Values& from, const Values& to,
                      const Values& outputs, const std::string& scope, Replacement replace) {
  ValueMap<Value> mapped(graph);
  for (size_t i = 0; i < from.size(); ++i) mapped[from[i]] = to[i];
  const std::vector<bool> is_needed = find_needed(graph, outputs, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    if (!is_needed[id]) continue;
    Node node = graph.node(id);
    if (node.is(kInput)) fail(ErrorCode::kInvalidArgument, node.label(), " is needed, but is not given");
    node.operands = mapped.at(node.operands);
    builder.set_source(scope.empty() || node.source.empty() ? scope + node.source
                                                            : scope + '/' + node.source);
    const std::optional<Values> replacement = replace(builder, id, node);
    mapped.set(id, replacement ? *replacement : builder.add_all(*node.op, node.operands, node.attributes));
  }
  return mapped.at(outputs);
}

constexpr auto kKeep = [](Builder&, int, const Node&) { return std::optional<Values>(); };

Graph copy_between(const Graph& graph, const Values& inputs, const Values& outputs, Replacement replace) {
  Builder builder(Graph::Kind::kGeneric);
  Values copies;
  for (const Value input : inputs) {
    builder.set_source(graph.producer(input).source);
    copies.push_back(builder.input({graph.dtype(input), std::nullopt}));
  }
  Values results = copy_ancestors(builder, graph, inputs, copies, outputs, "", replace);
  return std::move(builder).finish(std::move(results));
}

}  // namespace

std::vector<bool> ancestors_of(const Graph& graph, const Values& values) {
  return find_needed(graph, values, ValueMap<Value>(graph));
}

Values splice(Builder& builder, const Graph& graph, const Values& inputs, const std::string& scope) {
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  return copy_ancestors(builder, graph, graph.inputs(), inputs, graph.outputs(), scope, kKeep);
}

Graph extract(const Graph& graph, const Values& inputs, const Values& outputs) {
  return copy_between(graph, inputs, outputs, kKeep);
}

Graph transform(const Graph& graph, Replacement replace) {
  const Graph replaced = copy_between(graph, graph.inputs(), graph.outputs(), replace);
  return extract(replaced, replaced.inputs(), replaced.outputs());
}

}  // namespace wootz::ir

#include "passes/merge.h"

#include <map>

#include "ir/ops/fused.h"
#include "ir/ops/window.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

Values inline_body(Builder& builder, const Graph& body, const Values& arguments) {
  ValueMap<Value> mapped(body);
  for (size_t i = 0; i < arguments.size(); ++i) mapped[body.inputs()[i]] = arguments[i];
  for (int id = 0; id < body.size(); ++id) {
    if (!body.node(id).is(kInput))
      mapped.set(id, copy_node(builder, body.node(id), mapped.at(body.node(id).operands)));
  }
  return mapped.at(body.outputs());
}

}  // namespace

bool streams(const Graph& graph, const Node& reader, Value value) {
  if (!reader.is(kFused)) return is_fusible_sum(graph, reader);
  const Graph& body = *reader.attributes.get<Region>("body");
  return std::ranges::none_of(body.nodes(), [&](const Node& node) {
    return (node.is(kWindow) || can_be_head(node)) && std::ranges::any_of(node.operands, [&](Value input) {
             return unaliased(graph, reader.operands[operand_of(body, input.node)]) == value;
           });
  });
}

Values merge(Builder& builder, const Graph& graph, const ValueMap<Value>& mapped, const Values& absorbed,
             const Node& reader, const Values& kept) {
  Builder body(Graph::Kind::kFixed);
  std::map<Value, Value> inside;
  Values operands;
  const auto within = [&](const Values& values) {
    Values results;
    for (const Value value : values) {
      if (const Value holder = unaliased(graph, value); std::ranges::count(absorbed, holder) > 0) {
        results.push_back(alias(body, inside.at(holder), graph.shape(value)));
        continue;
      }
      const auto [entry, is_new] = inside.try_emplace(value);
      if (is_new) {
        entry->second = body.input(graph.type(value));
        operands.push_back(value);
      }
      results.push_back(entry->second);
    }
    return results;
  };
  for (const Value value : absorbed) {
    const Node& producer = graph.producer(value);
    inside[value] = copy_node(body, producer, within(producer.operands))[0];
  }
  const Values arguments = within(reader.operands);
  Values outputs = reader.is(kFused) ? inline_body(body, *reader.attributes.get<Region>("body"), arguments)
                                     : copy_node(body, reader, arguments);
  for (const Value value : kept) outputs.push_back(inside.at(value));
  builder.set_source(graph.producer(absorbed.front()).source);
  return builder.add_all(kFused, mapped.at(operands),
                         {{"body", Region(std::make_shared<Graph>(std::move(body).finish(outputs)))}});
}

}  // namespace wootz::passes

#include <map>

#include "ir/ops/elementwise.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// A smaller result is still in cache when its chain comes to it.
constexpr int64_t kLeastCount = 64 << 10;

// Makes a kFused node that holds a product and the node that reads it.
class Merger {
 public:
  explicit Merger(const Graph& graph) : graph_(graph) {}

  // The node's results are the reader's, and then the product if `keeps_head`.
  Values add(Builder& builder, const ValueMap<Value>& mapped, Value head, const Node& reader,
             bool keeps_head) && {
    const Node& product = graph_.producer(head);
    inside_[head] =
        copy_node(body_, product, {input_for(product.operands[0]), input_for(product.operands[1])})[0];
    Values arguments;
    for (const Value operand : reader.operands) {
      arguments.push_back(unaliased(graph_, operand) == head
                              ? alias(body_, inside_[head], graph_.shape(operand))
                              : input_for(operand));
    }
    Values outputs = reader.is(kFused) ? inline_body(*reader.attributes.get<Region>("body"), arguments)
                                       : copy_node(body_, reader, arguments);
    if (keeps_head) outputs.push_back(inside_[head]);
    builder.set_source(product.source);
    return builder.add_all(kFused, mapped.at(operands_),
                           {{"body", Region(std::make_shared<Graph>(std::move(body_).finish(outputs)))}});
  }

 private:
  Value input_for(Value value) {
    const auto [entry, is_new] = inside_.try_emplace(value);
    if (is_new) {
      entry->second = body_.input(graph_.type(value));
      operands_.push_back(value);
    }
    return entry->second;
  }

  Values inline_body(const Graph& chain, const Values& arguments) {
    ValueMap<Value> mapped(chain);
    for (size_t i = 0; i < arguments.size(); ++i) mapped[chain.inputs()[i]] = arguments[i];
    for (int id = 0; id < chain.size(); ++id) {
      if (!chain.node(id).is(kInput))
        mapped.set(id, copy_node(body_, chain.node(id), mapped.at(chain.node(id).operands)));
    }
    return mapped.at(chain.outputs());
  }

  const Graph& graph_;
  Builder body_{Graph::Kind::kFixed};
  std::map<Value, Value> inside_;
  Values operands_;
};

// Whether `reader` goes through `value` element by element.
bool streams(const Graph& graph, const Node& reader, Value value) {
  if (!reader.is(kFused)) return is_fusible_sum(graph, reader);
  const Graph& body = *reader.attributes.get<Region>("body");
  return std::ranges::none_of(body.nodes(), [&](const Node& node) {
    if (!node.is(kWindow)) return false;
    const auto input = std::ranges::find(body.inputs(), node.operands[0]) - body.inputs().begin();
    return unaliased(graph, reader.operands[input]) == value;
  });
}

}  // namespace

Graph attach_heads(const Graph& graph) {
  // No other operand of a value's first reader can depend on the value.
  ValueMap<std::vector<int>> readers(graph);
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).is(kAlias)) continue;
    for (const Value operand : graph.node(id).operands) readers[unaliased(graph, operand)].push_back(id);
  }
  for (const Value output : graph.outputs()) readers[unaliased(graph, output)].push_back(graph.size());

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
      return can_be_head(graph.producer(value)) && graph.count(value) >= kLeastCount &&
             readers[value].front() == id && streams(graph, node, value);
    });
    if (found == node.operands.end()) {
      mapped.set(id, copy_node(builder, node, operands));
      continue;
    }
    const Value head = unaliased(graph, *found);
    has_moved[head] = readers[head].back() != id;
    renew(graph.producer(head).operands);
    Values results = Merger(graph).add(builder, mapped, head, node, has_moved[head]);
    if (has_moved[head]) mapped[head] = results.back();
    results.resize(node.results.size());
    mapped.set(id, results);
  }
  Values outputs = renew(graph.outputs());
  return std::move(builder).finish(std::move(outputs));
}

}  // namespace wootz::passes

#include "ir/ops/recurrent.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// The nodes that the outputs need, depth first. Marks the values that are read.
std::vector<int> find_order(const Graph& graph, ValueMap<bool>& read) {
  struct Visit {
    int node;
    size_t next_operand;
  };
  std::vector<int> order;
  std::vector<bool> seen(graph.size());
  std::vector<Visit> stack;
  const auto reach = [&](Value value) {
    read[value] = true;
    if (!seen[value.node]) stack.push_back({value.node, 0});
    seen[value.node] = true;
  };
  for (const Value output : graph.outputs()) {
    reach(output);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      if (const Values& operands = graph.node(visit.node).operands; visit.next_operand < operands.size()) {
        reach(operands[visit.next_operand++]);
      } else {
        order.push_back(visit.node);
        stack.pop_back();
      }
    }
  }
  return order;
}

bool keeps_unread_reserve(const Graph& graph, int id, const ValueMap<bool>& read) {
  const Node& node = graph.node(id);
  return node.is(kRecurrent) && !read[{id, recurrent::kReserve}] &&
         RecurrentOptions::of(node.attributes).keep_reserve;
}

Graph copy_in_order(const Graph& graph, const std::vector<int>& order, const ValueMap<bool>& read) {
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (const int id : order) {
    const Node& node = graph.node(id);
    if (keeps_unread_reserve(graph, id, read)) {
      RecurrentOptions options = RecurrentOptions::of(node.attributes);
      options.keep_reserve = false;
      builder.set_source(node.source);
      mapped.set(id, builder.add_all(kRecurrent, mapped.at(node.operands), options.attributes()));
    } else if (!node.is(kInput)) {
      keep_node(builder, graph, id, mapped);
    }
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace

Graph prune(const Graph& graph) {
  ValueMap<bool> read(graph);
  return copy_in_order(graph, find_order(graph, read), read);
}

Graph pruned(Graph graph) {
  ValueMap<bool> read(graph);
  const std::vector<int> order = find_order(graph, read);
  auto next = static_cast<int>(graph.inputs().size());
  const bool is_in_order = std::ranges::all_of(order, [&](int id) {
    return graph.node(id).is(kInput) || (id == next++ && !keeps_unread_reserve(graph, id, read));
  });
  return is_in_order && next == graph.size() ? std::move(graph) : copy_in_order(graph, order, read);
}

}  // namespace wootz::passes

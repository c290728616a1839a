// A node's depth is the most kernel boundaries on any path from it to an output, where an edge between two
// element-wise nodes is no boundary. Connected element-wise nodes of one depth form a group. A path that
// leaves a group loses depth and cannot come back, so groups make no cycles; and each node is computed as
// late as can be, beside its consumers.

#include <map>
#include <numeric>

#include "ir/ops/elementwise.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// Whether a chain can read through this node in runs. Transpositions have a better kernel of their own.
bool is_streamable_window(const Node& node) {
  if (!node.is(kWindow)) return false;
  const int64_t stride = Window::of(node.attributes).collapsed().strides.back();
  return stride == 0 || stride == 1;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), depth_(graph.size()), leader_(graph.size()), exported_(graph.size()), mapped_(graph) {
    find_depths();
    find_groups();
  }

  Graph run() && {
    std::vector<std::vector<int>> members(graph_.size());
    std::vector<int> leaders;
    for (int id = 0; id < graph_.size(); ++id) {
      if (graph_.node(id).is(kInput) || graph_.node(id).is(kAlias)) continue;
      if (members[leader(id)].empty()) leaders.push_back(leader(id));
      members[leader(id)].push_back(id);
    }
    std::ranges::stable_sort(leaders, std::greater{}, [&](int id) { return depth_[id]; });
    copy_inputs(builder_, graph_, mapped_);
    for (const int id : leaders) {
      if (is_elementwise(id)) {
        add_group(members[id]);
      } else {
        mapped_.set(id, copy_node(builder_, graph_.node(id), fetch(graph_.node(id).operands)));
      }
    }
    Values outputs = fetch(graph_.outputs());
    return std::move(builder_).finish(std::move(outputs));
  }

 private:
  bool is_elementwise(int id) const { return graph_.node(id).is(kElementwise); }

  // Calls `visit(producer, consumer)` for each edge, last consumer first, looking through aliases.
  template <typename Visitor>
  void for_each_edge(const Visitor& visit) const {
    for (int id = graph_.size() - 1; id >= 0; --id) {
      if (graph_.node(id).is(kAlias)) continue;
      for (const Value operand : graph_.node(id).operands) visit(unaliased(graph_, operand).node, id);
    }
  }

  void find_depths() {
    for_each_edge([&](int producer, int consumer) {
      const int boundary = is_elementwise(producer) && is_elementwise(consumer) ? 0 : 1;
      depth_[producer] = std::max(depth_[producer], depth_[consumer] + boundary);
    });
  }

  void find_groups() {
    std::iota(leader_.begin(), leader_.end(), 0);
    for_each_edge([&](int producer, int consumer) {
      if (depth_[producer] == depth_[consumer]) {
        leader_[leader(producer)] = leader(consumer);
      } else {
        exported_[producer] = true;
      }
    });
    for (const Value output : graph_.outputs()) exported_[unaliased(graph_, output).node] = true;
  }

  int leader(int id) {
    while (leader_[id] != id) id = leader_[id] = leader_[leader_[id]];
    return id;
  }

  // The new graph's values for these. Aliases are made again as they are needed.
  Values fetch(const Values& values) {
    Values found;
    for (const Value value : values) {
      found.push_back(alias(builder_, mapped_[unaliased(graph_, value)], graph_.shape(value)));
    }
    return found;
  }

  void add_group(const std::vector<int>& members) {
    Builder body(Graph::Kind::kFixed);
    std::map<Value, Value> inside;
    std::map<Value, Value> inputs;
    Values operands;
    const auto input_for = [&](Value value) {
      const auto [entry, is_new] = inputs.try_emplace(value);
      if (is_new) {
        entry->second = body.input(graph_.type(value));
        operands.push_back(mapped_[value]);
      }
      return entry->second;
    };
    const auto bring_inside = [&](Value value) {
      const auto [entry, is_new] = inside.try_emplace(value);
      if (is_new) {
        const Node& node = graph_.producer(value);
        entry->second = is_streamable_window(node)
                            ? copy_node(body, node, {input_for(unaliased(graph_, node.operands[0]))})[0]
                            : input_for(value);
      }
      return entry->second;
    };

    Values exported;
    Values outputs;
    for (const int id : members) {
      Values arguments;
      for (const Value operand : graph_.node(id).operands) {
        arguments.push_back(alias(body, bring_inside(unaliased(graph_, operand)), graph_.shape(operand)));
      }
      inside[{id, 0}] = copy_node(body, graph_.node(id), arguments)[0];
      if (!exported_[id]) continue;
      exported.push_back({id, 0});
      outputs.push_back(inside[{id, 0}]);
    }
    builder_.set_source(graph_.node(members.back()).source);
    const Region region = std::make_shared<Graph>(std::move(body).finish(outputs));
    const Values results = builder_.add_all(kFused, operands, {{"body", region}});
    for (size_t i = 0; i < results.size(); ++i) mapped_[exported[i]] = results[i];
  }

  const Graph& graph_;
  std::vector<int> depth_;
  std::vector<int> leader_;     // Union-find over nodes.
  std::vector<bool> exported_;  // Read outside its group.
  Builder builder_{Graph::Kind::kFixed};
  ValueMap<Value> mapped_;
};

}  // namespace

Graph fuse(const Graph& graph) { return Fuser(graph).run(); }

}  // namespace wootz::passes

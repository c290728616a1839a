// A node's depth is the most kernel boundaries on any path from it to an output, where an edge from an
// element-wise node to another, or to a sum, is no boundary. Connected nodes of one depth form a group. A
// path that leaves a group loses depth and cannot come back, so groups make no cycles; and each node is
// computed as late as can be, beside its consumers.

#include <array>
#include <map>
#include <numeric>

#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "passes/fusion.h"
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
      : graph_(graph),
        depth_(graph.size()),
        leader_(graph.size()),
        rhythms_(graph.size()),
        exported_(graph.size()),
        repeated_ops_(graph.size()),
        mapped_(graph) {
    find_depths();
    group_elementwise_nodes();
    cut_long_groups();
    group_sums();
    find_exports();
  }

  Graph run() && {
    std::vector<std::vector<int>> members(graph_.size());
    std::vector<int> leaders;
    for (int id = 0; id < graph_.size(); ++id) {
      if (graph_.node(id).is(kInput) || graph_.node(id).is(kAlias)) continue;
      if (leader(id) == id) leaders.push_back(id);
      members[leader(id)].push_back(id);
    }
    std::ranges::stable_sort(leaders, std::greater{}, [&](int id) { return depth_[id]; });
    copy_inputs(builder_, graph_, mapped_);
    for (const int id : leaders) {
      if (is_elementwise(id) || members[id].size() > 1) {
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

  bool is_sum(int id) const { return is_fusible_sum(graph_, graph_.node(id)); }
  int source_of(int id, size_t operand) const {
    return unaliased(graph_, graph_.node(id).operands[operand]).node;
  }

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
      const int boundary = is_elementwise(producer) && (is_elementwise(consumer) || is_sum(consumer)) ? 0 : 1;
      depth_[producer] = std::max(depth_[producer], depth_[consumer] + boundary);
    });
    // A sum is made as early as can be, while its terms are at hand.
    for (int id = 0; id < graph_.size(); ++id) {
      if (is_sum(id) && is_elementwise(source_of(id, 0))) depth_[id] = depth_[source_of(id, 0)];
    }
  }

  void group_elementwise_nodes() {
    std::iota(leader_.begin(), leader_.end(), 0);
    for_each_edge([&](int producer, int consumer) {
      if (is_elementwise(consumer) && depth_[producer] == depth_[consumer])
        leader_[leader(producer)] = leader(consumer);
    });
  }

  // Each piece is led by its first node, so those of one depth can run in their leaders' order.
  void cut_long_groups() {
    // A chain of this length hardly notices one more pass over memory. Longer ones push their tiles out of
    // the cache, and planning one compares its operands, nodes and results with each other.
    constexpr int kLongestChain = 256;
    std::vector<int> lengths(graph_.size()), latest_pieces(graph_.size()), pieces(graph_.size());
    for (int id = 0; id < graph_.size(); ++id) {
      const int group = leader(id);
      if (lengths[group]++ % kLongestChain == 0) latest_pieces[group] = id;
      pieces[id] = latest_pieces[group];
    }
    leader_ = std::move(pieces);
  }

  // A sum joins the group that makes its terms, or else one of its depth that reads them.
  void group_sums() {
    std::map<std::pair<Value, int>, int> readers;
    for (int id = 0; id < graph_.size(); ++id) {
      if (!is_elementwise(id)) continue;
      for (const Value operand : graph_.node(id).operands)
        readers.emplace(std::pair{unaliased(graph_, operand), depth_[id]}, id);
    }
    for (int id = 0; id < graph_.size(); ++id) {
      if (!is_sum(id)) continue;
      const Value terms = unaliased(graph_, graph_.node(id).operands[0]);
      const auto reader = readers.find({terms, depth_[id]});
      if (!is_elementwise(terms.node) && reader == readers.end()) continue;
      const int host = leader(is_elementwise(terms.node) ? terms.node : reader->second);
      const Rhythm rhythm = rhythm_of_sum(graph_.shape(graph_.node(id).operands[0]));
      if (!std::ranges::all_of(rhythms_[host],
                               [&](const Rhythm& other) { return other.agrees_with(rhythm); }))
        continue;
      rhythms_[host].push_back(rhythm);
      leader_[id] = host;
    }
  }

  void find_exports() {
    std::vector<bool> is_stored(graph_.size());  // Whatever the chains do.
    for_each_edge([&](int producer, int consumer) {
      if (leader(producer) == leader(consumer)) return;
      exported_[producer] = true;
      if (!is_elementwise(consumer)) is_stored[producer] = true;
    });
    for (const Value output : graph_.outputs())
      exported_[unaliased(graph_, output).node] = is_stored[unaliased(graph_, output).node] = true;
    for (int id = 0; id < graph_.size(); ++id) {
      if (!is_elementwise(id) || is_stored[id]) continue;
      repeated_ops_[id] = cost_to_repeat(id);
      if (repeated_ops_[id] > 0) exported_[id] = false;
    }
  }

  // A value that is a few steps from one large tensor in memory, such as a norm's centred input, is cheaper
  // to compute again than to write and read. Gives those steps, or 0.
  int cost_to_repeat(int id) const {
    using enum Function;
    constexpr int64_t kLeastCount = 16 << 10;
    constexpr int kMostOps = 4;
    const Node& node = graph_.node(id);
    const auto function = node.attributes.get<Function>("function");
    constexpr std::array kCheap = {kNegate, kAdd, kSubtract, kMultiply, kLess, kLessEqual};
    if (graph_.count({id, 0}) < kLeastCount || std::ranges::count(kCheap, function) == 0) return 0;
    const auto is_broadcast = [&](size_t operand) {
      const Node& producer = graph_.node(source_of(id, operand));
      return is_streamable_window(producer) &&
             graph_.count(producer.operands[0]) * 8 <= graph_.count({id, 0});
    };
    if (function == kNegate ? is_broadcast(0) : is_broadcast(0) == is_broadcast(1)) return 0;
    const int source = source_of(id, is_broadcast(0) ? 1 : 0);
    if (!is_elementwise(source) || exported_[source]) return 1;
    return 0 < repeated_ops_[source] && repeated_ops_[source] < kMostOps ? repeated_ops_[source] + 1 : 0;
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

  // A group's body as it grows.
  struct Chain {
    Builder body{Graph::Kind::kFixed};
    std::map<Value, Value> inside, inputs;
    Values operands;
  };

  Value input_for(Chain& chain, Value value) {
    const auto [entry, is_new] = chain.inputs.try_emplace(value);
    if (is_new) {
      entry->second = chain.body.input(graph_.type(value));
      chain.operands.push_back(mapped_[value]);
    }
    return entry->second;
  }

  Value compute_inside(Chain& chain, const Node& node) {
    Values arguments;
    for (const Value operand : node.operands)
      arguments.push_back(
          alias(chain.body, bring_inside(chain, unaliased(graph_, operand)), graph_.shape(operand)));
    return copy_node(chain.body, node, arguments)[0];
  }

  Value bring_inside(Chain& chain, Value value) {
    if (const auto found = chain.inside.find(value); found != chain.inside.end()) return found->second;
    const Node& node = graph_.producer(value);
    if (repeated_ops_[value.node] > 0) return chain.inside[value] = compute_inside(chain, node);
    if (!is_streamable_window(node)) return input_for(chain, value);
    return chain.inside[value] =
               copy_node(chain.body, node, {input_for(chain, unaliased(graph_, node.operands[0]))})[0];
  }

  void add_group(const std::vector<int>& members) {
    Chain chain;
    Values exported;
    Values outputs;
    for (const int id : members) {
      if (repeated_ops_[id] > 0) continue;
      const Value result = compute_inside(chain, graph_.node(id));
      chain.inside[{id, 0}] = result;
      if (!exported_[id]) continue;
      exported.push_back({id, 0});
      outputs.push_back(result);
    }
    if (outputs.empty()) return;
    builder_.set_source(graph_.node(members.back()).source);
    const Region region = std::make_shared<Graph>(std::move(chain.body).finish(outputs));
    const Values results = builder_.add_all(kFused, chain.operands, {{"body", region}});
    for (size_t i = 0; i < results.size(); ++i) mapped_[exported[i]] = results[i];
  }

  const Graph& graph_;
  std::vector<int> depth_;
  std::vector<int> leader_;                   // Union-find over nodes.
  std::vector<std::vector<Rhythm>> rhythms_;  // Of each leader's sums.
  std::vector<bool> exported_;                // Read outside its group.
  std::vector<int> repeated_ops_;             // Positive for a node that each group computes for itself.
  Builder builder_{Graph::Kind::kFixed};
  ValueMap<Value> mapped_;
};

}  // namespace

Graph form_chains(const Graph& graph) { return Fuser(graph).run(); }

}  // namespace wootz::passes

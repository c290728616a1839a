#include "tensorflow/accumulators.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "tensorflow/topology.h"

namespace wootz::tensorflow {
namespace {

struct Restored {
  NodeDef sum;
  std::set<int> parts;  // The nodes that it does without.
};

// Grappler names the parts after the sum, which tells them from a user's own temporary variable.
std::optional<Restored> restore(const Topology& topology, int end) {
  const NodeDef& last = topology.node(end);
  const auto find = [&](const std::string& suffix, std::string_view op) {
    const int id = topology.id_of(last.name + "/tmp_var" + suffix);
    return id >= 0 && topology.node(id).op == op ? id : -1;
  };
  Restored restored{{.name = last.name, .op = "AddN", .device = last.device},
                    {find("", "TemporaryVariable"), find("_initializer", "Assign")}};
  for (int id = 0; (id = find(text("_accum_", restored.sum.inputs.size()), "AssignAdd")) >= 0;) {
    restored.parts.insert(id);
    restored.sum.inputs.push_back(topology.node(id).inputs.at(1));
  }
  if (restored.parts.contains(-1) || restored.sum.inputs.empty()) return std::nullopt;

  std::set<std::string> waits(last.controls.begin(), last.controls.end());
  for (const int part : restored.parts) {
    const auto is_own = [&](int after) { return after == end || restored.parts.contains(after); };
    if (!std::ranges::all_of(topology.successors(part), is_own)) return std::nullopt;
    waits.insert(topology.node(part).controls.begin(), topology.node(part).controls.end());
  }
  for (const int part : restored.parts) waits.erase(topology.node(part).name);
  restored.sum.controls = {waits.begin(), waits.end()};
  restored.sum.attributes = {{"T", last.at("T")},
                             {"N", Attribute::of_integer(std::ssize(restored.sum.inputs))}};
  if (const int zeros = find("_zeros", "ZerosLike"); zeros >= 0 && topology.successors(zeros).size() == 1)
    restored.parts.insert(zeros);
  return restored;
}

}  // namespace

GraphDef without_accumulators(GraphDef graph) {
  constexpr std::string_view kEnd = "DestroyTemporaryVariable";
  if (std::ranges::count(graph.nodes, kEnd, &NodeDef::op) == 0) return graph;
  const Topology topology(graph);
  std::vector<NodeDef> nodes = graph.nodes;
  for (int id = 0; id < topology.size(); ++id) {
    std::optional<Restored> restored = topology.node(id).op == kEnd ? restore(topology, id) : std::nullopt;
    if (!restored) continue;
    nodes[id] = std::move(restored->sum);
    for (const int part : restored->parts) nodes[part] = {};
  }
  std::erase_if(nodes, [](const NodeDef& node) { return node.op.empty(); });
  return {std::move(nodes), std::move(graph.other_fields)};
}

}  // namespace wootz::tensorflow

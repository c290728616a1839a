#include "tensorflow/lowered_loop.h"

#include <algorithm>
#include <map>
#include <set>

namespace wootz::tensorflow {
namespace {

constexpr int kAdds = 1;
constexpr int kDrops = 2;

int change_by(const NodeDef& node) {
  if (node.is_any({"ConcatV2", "Pad", "PadV2"})) return kAdds;
  return node.is_any({"Slice", "StridedSlice", "Where"}) ? kDrops : 0;
}

// Beyond these, sizes no longer follow from a variable's.
bool starts_afresh(const Topology& topology, int id) {
  const NodeDef& node = topology.node(id);
  return node.mentions_any({"MatMul", "Conv"}) || node.op.starts_with("TensorList") ||
         node.op.starts_with("Optional") ||
         node.is_any({"Enter", "Shape", "ShapeN", "Size", "Sum", "Mean", "Max", "Min", "ArgMax", "Reshape",
                      "Split", "SplitV", "Unpack", "StridedSliceGrad"}) ||
         back_edge_of(topology, id) >= 0;
}

// Looks for a path round the loop that only adds elements, or only drops them. A window that slides does
// both.
bool changes_size(const Topology& topology, int merge) {
  std::set<int> paths;
  std::set<std::pair<int, int>> seen;
  for (std::vector<std::pair<int, int>> pending = {{back_edge_of(topology, merge), 0}}; !pending.empty();) {
    const auto [id, changes] = pending.back();
    pending.pop_back();
    if (id == merge) paths.insert(changes);
    if (starts_afresh(topology, id) || !seen.emplace(id, changes).second) continue;
    const int change = change_by(topology.node(id));
    for (const Port input : topology.inputs(id)) {
      pending.emplace_back(input.node, changes | change);
      if (change == kDrops || topology.node(id).op == "Switch") break;
    }
  }
  // A slice that meets the whole variable again is only broadcast.
  return paths.contains(kAdds) || (paths.contains(kDrops) && !paths.contains(0));
}

}  // namespace

std::vector<LoweredLoop> find_loops(const Topology& topology) {
  constexpr int kNone = -1;
  std::vector<LoweredLoop> loops;
  std::vector<int> parents;
  std::map<std::pair<int, std::string_view>, int> numbers;
  std::vector<int> after(topology.size(), kNone);  // The loop that a node's successors are in.
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    const int loop = topology.predecessors(id).empty() ? kNone : after[topology.predecessors(id)[0]];
    const bool leaves = loop != kNone && node.is_any({"Exit", "RefExit"});
    if (loop != kNone) (leaves ? loops[loop].exits : loops[loop].inside).push_back(id);
    after[id] = leaves ? parents[loop] : loop;
    if (!node.is_any({"Enter", "RefEnter"})) continue;
    const auto [entry, is_new] =
        numbers.emplace(std::pair(loop, node.at("frame_name").string()), loops.size());
    if (is_new) {
      loops.emplace_back();
      parents.push_back(loop);
    }
    after[id] = entry->second;
    loops[entry->second].enters.push_back(id);
  }
  return loops;
}

int back_edge_of(const Topology& topology, int merge) {
  if (topology.node(merge).op != "Merge") return -1;
  for (const Port input : topology.inputs(merge)) {
    if (topology.node(input.node).op == "NextIteration") return input.node;
  }
  return -1;
}

bool tests_loop_condition(const Topology& topology, int id) {
  return topology.node(id).op == "Switch" && topology.node(topology.inputs(id).at(1).node).op == "LoopCond";
}

bool is_invariant(const Topology& topology, int merge) {
  int id = back_edge_of(topology, merge);
  if (id < 0) return false;
  do {
    id = topology.inputs(id).at(0).node;
  } while (topology.node(id).op == "Identity" || tests_loop_condition(topology, id));
  return id == merge;
}

std::vector<bool> find_resized_variables(const Topology& topology) {
  // This one pass spares most variables a search of their own.
  std::vector<bool> may_be_resized(topology.size());
  const auto is_suspect = [&](Port input) -> bool { return may_be_resized[input.node]; };
  for (const int id : topology.order()) {
    may_be_resized[id] =
        (change_by(topology.node(id)) != 0 || std::ranges::any_of(topology.inputs(id), is_suspect)) &&
        !starts_afresh(topology, id);
  }
  std::vector<bool> resized(topology.size());
  for (int id = 0; id < topology.size(); ++id) {
    const int back_edge = back_edge_of(topology, id);
    resized[id] = back_edge >= 0 && may_be_resized[back_edge] && changes_size(topology, id);
  }
  return resized;
}

}  // namespace wootz::tensorflow

#include "tensorflow/lowered_loop.h"

#include <algorithm>
#include <map>
#include <set>

namespace wootz::tensorflow {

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

// Looks for a path round the loop that only adds elements, or only drops them. A window that slides does
// both.
bool changes_size(const Topology& topology, int merge) {
  constexpr int kAdds = 1;
  constexpr int kDrops = 2;
  if (back_edge_of(topology, merge) < 0) return false;
  std::set<int> paths;
  std::set<std::pair<int, int>> seen;
  for (std::vector<std::pair<int, int>> pending = {{back_edge_of(topology, merge), 0}}; !pending.empty();) {
    auto [id, changes] = pending.back();
    pending.pop_back();
    if (id == merge) paths.insert(changes);
    const NodeDef& node = topology.node(id);
    // Beyond these, sizes no longer follow from the variable's.
    const bool resets = node.op.find("MatMul") != std::string::npos ||
                        node.op.find("Conv") != std::string::npos || node.op.starts_with("TensorList") ||
                        node.op.starts_with("Optional") ||
                        node.is_any({"Enter", "Shape", "ShapeN", "Size", "Sum", "Mean", "Max", "Min",
                                     "ArgMax", "Reshape", "Split", "SplitV", "Unpack", "StridedSliceGrad"});
    if (resets || back_edge_of(topology, id) >= 0 || !seen.emplace(id, changes).second) continue;
    if (node.is_any({"ConcatV2", "Pad", "PadV2"})) changes |= kAdds;
    const bool drops = node.is_any({"Slice", "StridedSlice", "Where"});
    if (drops) changes |= kDrops;
    for (const Port input : topology.inputs(id)) {
      pending.emplace_back(input.node, changes);
      if (drops || node.op == "Switch") break;
    }
  }
  // A slice that meets the whole variable again is only broadcast.
  return paths.contains(kAdds) || (paths.contains(kDrops) && !paths.contains(0));
}

}  // namespace wootz::tensorflow

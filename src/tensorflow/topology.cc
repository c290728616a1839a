#include "tensorflow/topology.h"

#include "base/error.h"

namespace wootz::tensorflow {
namespace {

// For the ops whose inputs we look at before any rule has counted them.
void require_input_count(const NodeDef& node) {
  static const auto* const counts = [] {
    auto* all = new std::unordered_map<std::string_view, size_t>;  // Never destroyed, as the rules are not.
    const auto add = [&](size_t count, std::initializer_list<std::string_view> ops) {
      for (const std::string_view op : ops) all->emplace(op, count);
    };
    add(0, {"_Arg", "Const"});
    add(1, {"_Retval", "Enter", "Exit", "Identity", "LoopCond", "NextIteration", "ReadVariableOp",
            "RefIdentity", "Shape", "TensorListElementShape", "TensorListLength", "Unique"});
    add(2, {"_SwitchN", "AssignAdd", "AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp",
            "RefSwitch", "ResourceGather", "Switch"});
    add(3, {"GatherV2", "ResourceScatterAdd", "ScatterNd", "UnsortedSegmentSum"});
    add(4, {"StridedSlice"});
    return all;
  }();
  if (const auto found = counts->find(node.op); found != counts->end()) {
    require(node.inputs.size() == found->second, "the ", node.op, " '", node.name, "' has ",
            node.inputs.size(), " inputs, not ", found->second);
  }
}

}  // namespace

Topology::Topology(const GraphDef& graph) : graph_(graph), links_(graph.nodes.size()) {
  for (int id = 0; id < size(); ++id) {
    require(ids_.emplace(node(id).name, id).second, "two nodes are named '", node(id).name, "'");
    require_input_count(node(id));
  }
  for (int id = 0; id < size(); ++id) {
    const auto follow = [&](const std::string& name) {
      const int source = id_of(name);
      require(source >= 0, "'", node(id).name, "' needs the unknown node '", name, "'");
      if (!node(source).op.ends_with("NextIteration") || !node(id).op.ends_with("Merge")) link(source, id);
      return source;
    };
    for (const Endpoint& input : node(id).inputs)
      links_[id].inputs.push_back({follow(input.node), input.index});
    for (const std::string& control : node(id).controls) links_[id].controls.push_back(follow(control));
  }
  sort();
}

int Topology::id_of(std::string_view name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? -1 : found->second;
}

void Topology::imply(const std::vector<std::pair<int, int>>& orderings) {
  for (const auto& [before, after] : orderings) link(before, after);
  sort();
}

void Topology::link(int before, int after) {
  links_[before].successors.push_back(after);
  links_[after].predecessors.push_back(before);
}

void Topology::sort() {
  std::vector<size_t> waiting(links_.size());
  order_.clear();
  for (int id = 0; id < size(); ++id) {
    waiting[id] = predecessors(id).size();
    if (waiting[id] == 0) order_.push_back(id);
  }
  for (size_t next = 0; next < order_.size(); ++next) {
    links_[order_[next]].position = static_cast<int>(next);
    for (const int successor : successors(order_[next])) {
      if (--waiting[successor] == 0) order_.push_back(successor);
    }
  }
  require(order_.size() == links_.size(), "the graph has a cycle");
}

}  // namespace wootz::tensorflow

#include "tensorflow/topology.h"

#include "base/error.h"

namespace wootz::tensorflow {

Topology::Topology(const GraphDef& graph) : graph_(graph), links_(graph.nodes.size()) {
  for (int id = 0; id < size(); ++id) {
    require(ids_.emplace(node(id).name, id).second, "two nodes are named '", node(id).name, "'");
  }
  for (int id = 0; id < size(); ++id) {
    const auto follow = [&](const std::string& name) {
      const int source = id_of(name);
      require(source >= 0, "'", node(id).name, "' needs the unknown node '", name, "'");
      if (!node(source).op.ends_with("NextIteration")) link(source, id);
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

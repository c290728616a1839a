#pragma once

#include <compare>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensorflow/graph_def.h"

namespace wootz::tensorflow {

// One output of a node, by the node's position in its GraphDef.
struct Port {
  int node = 0;
  int index = 0;

  auto operator<=>(const Port&) const = default;
};

// The edges of a GraphDef, which must outlive this. The edge that closes a loop, from NextIteration to Merge,
// is among the inputs but orders nothing.
class Topology {
 public:
  // Throws if a name is unknown or taken twice, if there is a cycle, or if one of the ops that we look into
  // has the wrong number of inputs.
  explicit Topology(const GraphDef& graph);

  int size() const { return static_cast<int>(links_.size()); }
  const NodeDef& node(int id) const { return graph_.nodes[id]; }
  int id_of(std::string_view name) const;  // -1 if there is none.

  const std::vector<Port>& inputs(int id) const { return links_[id].inputs; }
  const std::vector<int>& controls(int id) const { return links_[id].controls; }

  // By edges of any kind.
  const std::vector<int>& predecessors(int id) const { return links_[id].predecessors; }
  const std::vector<int>& successors(int id) const { return links_[id].successors; }

  // Every node, after its predecessors.
  const std::vector<int>& order() const { return order_; }
  int position(int id) const { return links_[id].position; }  // In that order.
  std::vector<int> reverse_order() const { return {order_.rbegin(), order_.rend()}; }

  // Adds orderings {before, after} that the executor keeps although no edge shows them.
  void imply(const std::vector<std::pair<int, int>>& orderings);

 private:
  struct Links {
    std::vector<Port> inputs;
    std::vector<int> controls, predecessors, successors;
    int position = 0;
  };

  void link(int before, int after);
  void sort();

  const GraphDef& graph_;
  std::unordered_map<std::string_view, int> ids_;
  std::vector<Links> links_;
  std::vector<int> order_;
};

}  // namespace wootz::tensorflow

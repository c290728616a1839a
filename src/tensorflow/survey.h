#pragma once

#include <string>
#include <vector>

#include "tensorflow/liveness.h"
#include "tensorflow/variables.h"

namespace wootz::tensorflow {

// What Grappler's caller asks of a graph, by node name.
struct Demands {
  std::vector<std::string> preserved = {};  // Fed, fetched, or stateful in a function.
  std::vector<std::string> fetched = {};

  // It is a train step whose variables may stay on the GPU from one call to the next.
  bool may_defer = false;
};

std::vector<bool> mark_named(const Topology& topology, const std::vector<std::string>& names);

// All that is known of a graph before anything is claimed. The graph must outlive it.
struct Survey {
  Survey(const GraphDef& graph, const Demands& demands);

  // A session's caller may feed or fetch such a node, so it must stay as it is, and its value is unknown.
  bool is_exposed(int node) const { return !is_function && preserved[node]; }

  // Whether clusters take a copy of this node, and not an input from it.
  bool is_small_constant(int node) const;

  Topology topology;
  Variables variables;
  bool is_function = false;  // If not, the graph is a session's.
  bool may_defer = false;
  std::vector<bool> preserved;
  Liveness liveness;

  // False for a node that a session may skip, as what it leads to is fed.
  std::vector<bool> needed;
};

}  // namespace wootz::tensorflow

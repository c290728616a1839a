#pragma once

#include <string>
#include <vector>

#include "tensorflow/topology.h"
#include "tensorflow/variables.h"

namespace wootz::tensorflow {

// What Grappler's caller asks of a graph, by node name.
struct Demands {
  std::vector<std::string> preserved;  // Fed, fetched, or stateful in a function.
  std::vector<std::string> fetched;
};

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
  std::vector<bool> preserved;

  // Whether a node runs exactly once each time that the graph does.
  std::vector<bool> always_live;

  // False for a node that a session may skip, as what it leads to is fed.
  std::vector<bool> needed;
};

}  // namespace wootz::tensorflow

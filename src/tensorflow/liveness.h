#pragma once

#include <array>
#include <utility>
#include <vector>

#include "tensorflow/topology.h"

namespace wootz::tensorflow {

// What loops and branches, lowered to Switch, Merge, Enter and Exit, mean for the nodes around them.
struct Liveness {
  static constexpr int kAlways = 0;   // Exactly once each time that the graph runs.
  static constexpr int kUnknown = 1;  // It cannot be shown when.

  // Nodes of one scope, unless it is unknown, run under the same conditions, and as often.
  std::vector<int> scopes;

  // Whether a node is part of a loop's condition, which runs once more than the body does.
  std::vector<bool> in_condition;

  // The scopes that a two-way Switch leads to. Unknown for other nodes.
  std::vector<std::array<int, 2>> ways;
};

Liveness find_liveness(const Topology& topology);

// A loop may stall until all its inputs are there. These put every Enter of a loop before every Exit.
std::vector<std::pair<int, int>> find_loop_orderings(const Topology& topology);

}  // namespace wootz::tensorflow

#pragma once

#include <utility>
#include <vector>

#include "tensorflow/topology.h"

namespace wootz::tensorflow {

// What loops and branches, lowered to Switch, Merge, Enter and Exit, mean for the nodes around them.
struct Liveness {
  // Whether a node runs exactly once each time that the graph does. False where that cannot be shown.
  std::vector<bool> always;

  // A loop may stall until all its inputs are there. These put every Enter of a loop before every Exit.
  std::vector<std::pair<int, int>> loop_orderings;
};

Liveness find_liveness(const Topology& topology);

}  // namespace wootz::tensorflow

#pragma once

#include <vector>

#include "tensorflow/topology.h"

// TensorFlow's lowered loops. Each variable goes Enter -> Merge -> Switch, and from there to an Exit, or
// through the body to a NextIteration and back to the Merge. A constant Enter gives its value to every step.
namespace wootz::tensorflow {

struct LoweredLoop {
  std::vector<int> enters, exits;
  std::vector<int> inside;  // All between them, but for what is inside an inner loop.
};

// Each list is in the topology's order.
std::vector<LoweredLoop> find_loops(const Topology& topology);

// The NextIteration of a loop's Merge, or -1 for any other node.
int back_edge_of(const Topology& topology, int merge);

// Whether a Switch is a loop's own.
bool tests_loop_condition(const Topology& topology, int id);

// Whether a loop hands the variable of this Merge on as it is.
bool is_invariant(const Topology& topology, int merge);

// Marks the Merge of each variable that seems to grow at each step, or to shrink.
std::vector<bool> find_resized_variables(const Topology& topology);

}  // namespace wootz::tensorflow

#pragma once

#include <optional>
#include <vector>

#include "ir/op.h"
#include "tensorflow/graph_def.h"

// Runs what a damaged graph has become, as far as that is quick.
namespace wootz::tensorflow {

// Made-up elements. A size that is unknown, or too large to be quick, becomes 2.
Tensor sample(DType dtype, Shape shape);

// Compiles and runs a generic graph on the CPU, with its loops cut short. Nothing if its tensors are large.
std::optional<std::vector<Tensor>> rehearse(const ir::Graph& generic, ir::Operands inputs);

// A cluster, and what it was given and gave.
struct ClusterCall {
  const NodeDef* node;
  std::vector<Tensor> inputs, outputs;
};

// Runs the clusters of a graph in order. In TensorFlow's place, a node with a "shape" gives a sample, and any
// other hands its first input on.
std::vector<ClusterCall> run_clusters(const GraphDef& graph);

}  // namespace wootz::tensorflow

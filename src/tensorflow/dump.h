#pragma once

#include <filesystem>
#include <vector>

#include "tensorflow/cluster_op.h"

namespace wootz::tensorflow {

// One call of a cluster, which can be replayed without TensorFlow. Its file is a GraphDef: a constant for
// each input, and then the cluster op.
struct Dump {
  // Both throw wootz::Error.
  static Dump read(const std::filesystem::path& file);
  static void write(const std::filesystem::path& file, NodeDef cluster, ir::Operands inputs);

  ClusterFunction function;
  std::vector<Tensor> inputs;
};

}  // namespace wootz::tensorflow

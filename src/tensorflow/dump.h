#pragma once

#include <filesystem>
#include <vector>

#include "base/settings.h"
#include "tensorflow/cluster_op.h"

namespace wootz::tensorflow {

// One call of a cluster, which can be replayed without TensorFlow. Its file is a GraphDef: a constant for
// each input, the cluster op on the device that ran it, and a constant for each output.
struct Dump {
  // Both throw wootz::Error.
  static Dump read(const std::filesystem::path& file);
  static void write(const std::filesystem::path& file, NodeDef cluster, settings::Device device,
                    ir::Operands inputs, ir::Operands outputs);

  ClusterFunction function;
  std::vector<Tensor> inputs, outputs;
};

}  // namespace wootz::tensorflow

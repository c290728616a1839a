#pragma once

#include <vector>

#include "runtime/computation.h"
#include "tensorflow/dump.h"

namespace wootz::tensorflow {

// Takes a dumped step again and again through the runtime, as `fit` does: each gets the state that the last
// gave.
class Replay {
 public:
  // Until then a step compiles, checks itself against the CPU, and learns what can stay on the GPU.
  static constexpr int kStepsToWarmUp = 4;

  // Takes the first steps.
  Replay(const Dump& dump, settings::Device device, int first_steps = kStepsToWarmUp);

  void step();

  int64_t steps() const { return steps_; }
  bool was_on_gpu() const { return computation_.was_on_gpu(); }
  const runtime::report::Tally* gpu_tally() const { return computation_.gpu_tally(); }

 private:
  std::vector<int> feedback_;
  std::vector<Tensor> inputs_;
  runtime::Computation computation_;
  int64_t steps_ = 0;
};

// What the device's kernels make of a generic graph. The runtime would check a GPU's first results, and hide
// a fault behind the CPU's. Only what the GPU cannot run goes to the CPU.
std::vector<Tensor> run_unchecked(const ir::Graph& graph, ir::Operands inputs, settings::Device device);

}  // namespace wootz::tensorflow

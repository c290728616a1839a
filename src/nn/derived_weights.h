#pragma once

#include <mutex>

#include "nn/inference.h"
#include "runtime/program.h"

namespace wootz::nn {

// The first of a function's Stages, and its results, which it keeps while the weights stay. Several threads
// may call it at once.
class DerivedWeights {
 public:
  DerivedWeights(ir::Graph once, Dims sources) : once_(std::move(once)), sources_(std::move(sources)) {}

  std::vector<Tensor> operator()(const std::vector<Tensor>& weights);

 private:
  const ir::Graph once_;
  const Dims sources_;

  std::mutex mutex_;          // Guards what follows.
  std::vector<Tensor> held_;  // The sources. While they are held, an equal address means equal content.
  std::vector<Tensor> results_;
  std::optional<runtime::Program> program_;
};

}  // namespace wootz::nn

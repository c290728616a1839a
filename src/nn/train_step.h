#pragma once

#include "nn/predictor.h"

namespace wootz::nn {

// What an optimizer keeps for each variable that it has trained.
using Slots = std::map<const Variable*, std::vector<Tensor>>;

// A loss, its gradients and an optimizer's update, as one computation.
class TrainStep {
 public:
  // It trains those weights of `loss` that are not frozen. Throws if the loss varies with none of them.
  TrainStep(const Extract& loss, const Optimizer& optimizer, Device device);

  bool was_on_gpu() const { return computation_->was_on_gpu(); }

  // Gives the loss, and advances the variables and `slots`; or throws, and changes nothing.
  float operator()(std::vector<Tensor> batch, const Tensor& seed, const std::vector<Tensor>& rates,
                   Slots& slots);

 private:
  // The graph takes the loss's inputs, the rates, and the trained weights' slots. It gives the loss, the
  // changed weights, and the slots.
  ir::Graph spell(const Extract& loss, const Optimizer& optimizer);

  const std::vector<Variable*> variables_;
  const int slot_count_;
  std::vector<size_t> trained_, changed_;  // Among the variables. Moving averages change untrained.
  std::unique_ptr<runtime::Computation> computation_;
};

}  // namespace wootz::nn

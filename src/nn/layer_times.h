#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nn/model.h"

// Where a prediction's time goes.
namespace wootz::nn {

struct LayerTime {
  std::string name;
  std::optional<double> seconds = {};  // Of its own kernels, if it has some that could be timed.
  std::string fused_into = {};         // If it has none: the layer whose kernels or weights do its work.
};

// The sources of a function's nodes, in order, with no times.
std::vector<LayerTime> list_layers(const Function& function);

// Predicts a few times, and keeps each layer's least time. `model.device()` then tells where that was.
std::vector<LayerTime> time_layers(Model& model, const std::vector<Tensor>& inputs);

}  // namespace wootz::nn

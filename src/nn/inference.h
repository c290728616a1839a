#pragma once

#include "nn/snapshot.h"

// Passes over a function that only predicts. `weights` has the shapes of the function's own.
namespace wootz::nn {

// The same function with none of the ops of ir/ops/training.h, and none that no output needs.
Function without_training(Function function);

// Turns what follows a product, channel by channel, into one scale and one shift; and moves the scale into
// the product's weights, unless they are large, or of a half layer, where they might underflow. A batch norm
// then costs nothing.
Function fold_norms(Function function, const std::vector<Shape>& weights, const Precision& precision = {});

// A function in two parts, so that what follows from the weights alone is computed once.
struct Stages {
  ir::Graph once;  // From the weights in `sources` to the derived ones.
  Dims sources;    // Among the function's weights.
  ir::Graph each;  // Takes the function's inputs, weights and seed, and then the derived weights.
};

Stages split_stages(const Function& function, const std::vector<Shape>& weights);

}  // namespace wootz::nn

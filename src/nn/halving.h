#pragma once

#include "nn/snapshot.h"

// Turning a model to half precision, as docs/half-precision.md tells it.
namespace wootz::nn {

// How far float16 may move an output, relative to its norm.
inline constexpr double kMostDrift = 1e-2;

// A layer stays in float32 if numbers so many times larger than the samples give it would overflow.
inline constexpr float kHeadroom = 4;

// A tensor for each of a model's inputs.
using Batch = std::vector<Tensor>;

struct Halving {
  struct Kept {
    std::string layer, reason;
  };

  Snapshot snapshot;       // With its precision and its rounded weights, and with no training.
  std::vector<Kept> kept;  // The float32 layers, in the model's order.
  double drift = 0;        // The most that is left on any sample.
};

// There need be no `samples`. They run on the CPU, one at a time, with each half layer wholly in float16, as
// an exported model has it. Layers that are in float32 already, as exceptions, stay so.
Halving halve(const Snapshot& snapshot, const std::vector<Batch>& samples);

}  // namespace wootz::nn

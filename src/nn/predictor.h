#pragma once

#include "nn/derived_weights.h"
#include "nn/network.h"
#include "runtime/computation.h"

namespace wootz::nn {

// Nothing stands for WOOTZ_DEVICE.
using Device = std::optional<settings::Device>;

// The seed of a function's run number `run`.
Tensor seed_of_run(uint64_t seed, int64_t run);

// A function that runs as in prediction, on its weights' current values. Several threads may call it at once.
class Predictor {
 public:
  // `name` is for the report.
  Predictor(std::string name, Extract extract, Device device, const Precision& precision = {});

  const Extract& extract() const { return extract_; }
  bool was_on_gpu() const { return computation_.was_on_gpu(); }

  // The one that it was given, until a weight changes: that was chosen for those weights.
  Precision precision() const { return have_weights_changed() ? Precision() : precision_; }

  // Nothing else refers to the outputs' buffers, so the caller may write to them.
  std::vector<Tensor> operator()(std::vector<Tensor> inputs);

 private:
  Predictor(std::string name, Stages stages, Extract&& extract, Device device, Precision precision);

  bool have_weights_changed() const;

  const Extract extract_;
  const std::vector<Variable*> variables_;
  const Precision precision_;
  std::atomic<bool> has_halves_ = precision_.has_halves;
  DerivedWeights derived_;
  runtime::Computation computation_;
  std::atomic<int64_t> runs_ = 0;
};

}  // namespace wootz::nn

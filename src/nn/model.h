#pragma once

#include <mutex>

#include "nn/train_step.h"

namespace wootz::nn {

// A function with named weights, and perhaps the means to train them. Several threads may use it at once:
// train steps take turns, and nothing else waits for one but `compile`, `freeze` and `snapshot`.
class Model {
 public:
  Model(Extract forward, Device device, const Precision& precision = {});
  Model(const Snapshot& snapshot, Device device);

  Snapshot snapshot(bool with_training) const;

  // The function that predicts, with its weights frozen as they are now.
  Extract forward() const;

  const std::vector<Port>& inputs() const { return forward_.extract().function.inputs; }
  const std::vector<Port>& outputs() const { return forward_.extract().function.outputs; }
  std::vector<Tensor> predict(std::vector<Tensor> inputs);

  // Training is in float32, and once a weight has changed, by any means, so is prediction.
  Precision precision() const { return forward_.precision(); }

  // The model takes on those weights of `loss` that it lacks, and drops those of an earlier loss.
  void compile(Extract loss, const Optimizer& optimizer);
  std::vector<Port> loss_inputs() const;
  float train(std::vector<Tensor> batch);
  float evaluate(std::vector<Tensor> batch);
  void set_learning_rate(double rate);
  int64_t steps() const { return steps_; }

  // Of the latest run, if there has been one.
  Device device() const { return latest_device_; }

  size_t weight_count() const;
  Weight weight(size_t number) const;

  // These copy.
  Tensor get_weight(const std::string& name) const;
  void set_weight(const std::string& name, const Tensor& value);

  // `name` is a weight's, the part of some before a slash, or empty for all.
  void freeze(const std::string& name, bool frozen);

  std::optional<std::string> metadata(const std::string& key) const;
  void set_metadata(const std::string& key, std::optional<std::string> content);

 private:
  Model(const Snapshot& snapshot, const std::vector<Weight>& weights, Device device);

  std::shared_ptr<Predictor> loss() const;  // Throws if there is none.
  std::shared_ptr<Variable> variable(const std::string& name) const;
  void note_device(bool is_gpu) { latest_device_ = is_gpu ? settings::Device::kGpu : settings::Device::kCpu; }

  const Device device_;
  Predictor forward_;
  std::atomic<Device> latest_device_;

  mutable std::mutex training_mutex_;  // Guards what follows, and is taken first.
  Optimizer optimizer_;
  Slots slots_;
  std::unique_ptr<TrainStep> step_;  // Made when it is needed.
  std::atomic<int64_t> steps_ = 0;

  mutable std::mutex mutex_;  // Guards what follows.
  std::vector<Weight> weights_;
  std::shared_ptr<Predictor> loss_;
  std::map<std::string, std::string> metadata_;
};

// Adds a model to a network, with the same variables. `scope`, unless it is empty, leads their names.
Terms call(Network& network, const Model& model, const Terms& inputs, const std::string& scope);

}  // namespace wootz::nn

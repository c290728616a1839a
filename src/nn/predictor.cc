#include "nn/predictor.h"

#include "runtime/gpu.h"

namespace wootz::nn {
namespace {

Stages plan_stages(const Extract& extract, const Precision& precision) {
  std::vector<Shape> shapes;
  shapes.reserve(extract.weights.size());
  for (const Weight& weight : extract.weights) shapes.push_back(weight.variable->shape());
  return split_stages(fold_norms(without_training(extract.function), shapes, precision), shapes);
}

std::vector<bool> mark_weights(const Function& function, const ir::Graph& each) {
  std::vector<bool> marks(function.inputs.size());
  marks.resize(each.inputs().size(), true);
  marks[function.inputs.size() + function.weights.size()] = false;  // The seed.
  return marks;
}

}  // namespace

Tensor seed_of_run(uint64_t seed, int64_t run) {
  return Tensor::of<int64_t>({2}, {static_cast<int64_t>(seed), run});
}

Predictor::Predictor(std::string name, Extract extract, Device device, const Precision& precision)
    : Predictor(std::move(name), plan_stages(extract, precision), std::move(extract), device, precision) {}

Predictor::Predictor(std::string name, Stages stages, Extract&& extract, Device device, Precision precision)
    : extract_(std::move(extract)),
      variables_(variables_of(extract_.weights)),
      precision_(std::move(precision)),
      derived_(std::move(stages.once), std::move(stages.sources)),
      computation_(std::move(name), stages.each, mark_weights(extract_.function, stages.each),
                   {.device = device, .is_native = true, .precision = precision_}) {
  runtime::report::write_at_exit();
}

bool Predictor::have_weights_changed() const {
  return std::ranges::any_of(variables_, &Variable::has_changed);
}

std::vector<Tensor> Predictor::operator()(std::vector<Tensor> inputs) {
  check_arguments(extract_.function.inputs, inputs);
  std::vector<Tensor> weights = Variable::read_all(variables_);
  if (has_halves_ && have_weights_changed() && has_halves_.exchange(false)) computation_.drop_halves();
  std::vector<Tensor> derived = derived_(weights);
  std::ranges::move(weights, std::back_inserter(inputs));
  // Train steps have the numbers from 0 up, so predictions between them do not change their draws.
  inputs.push_back(seed_of_run(extract_.seed, -++runs_));
  std::ranges::move(derived, std::back_inserter(inputs));
  std::vector<Tensor> outputs = computation_(inputs);
  for (Tensor& output : outputs) {
    if (output.buffer().use_count() == 1) {
      runtime::gpu::disown(output);
    } else {  // It is an input, a weight, a constant or another output.
      output = output.clone();
    }
  }
  return outputs;
}

}  // namespace wootz::nn

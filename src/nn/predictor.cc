#include "nn/predictor.h"

#include "runtime/gpu.h"

namespace wootz::nn {
namespace {

std::vector<bool> mark_weights(const Function& function) {
  std::vector<bool> marks(function.inputs.size());
  marks.resize(marks.size() + function.weights.size(), true);
  return marks;
}

}  // namespace

Tensor seed_of_run(uint64_t seed, int64_t run) {
  return Tensor::of<int64_t>({2}, {static_cast<int64_t>(seed), run});
}

Predictor::Predictor(std::string name, Extract extract, Device device)
    : extract_(std::move(extract)),
      variables_(variables_of(extract_.weights)),
      computation_(std::move(name), *extract_.function.graph, mark_weights(extract_.function),
                   {.device = device, .is_native = true}) {
  runtime::report::write_at_exit();
}

std::vector<Tensor> Predictor::operator()(std::vector<Tensor> inputs) {
  check_arguments(extract_.function.inputs, inputs);
  std::ranges::move(Variable::read_all(variables_), std::back_inserter(inputs));
  // Train steps have the numbers from 0 up, so predictions between them do not change their draws.
  inputs.push_back(seed_of_run(extract_.seed, -++runs_));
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

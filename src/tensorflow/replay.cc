#include "tensorflow/replay.h"

#include "base/error.h"
#include "base/machine.h"
#include "passes/passes.h"
#include "runtime/device.h"
#include "runtime/gpu.h"
#include "runtime/gpu_program.h"

namespace wootz::tensorflow {
namespace {

using runtime::GpuProgram;

bool is_state(int input) { return input != ClusterFunction::kNoInput; }

std::vector<bool> mark_state(const std::vector<int>& feedback) {
  std::vector<bool> marks(feedback.size());
  std::transform(feedback.begin(), feedback.end(), marks.begin(), is_state);
  return marks;
}

std::optional<std::vector<Tensor>> run_on_gpu(ir::Graph fixed, ir::Operands inputs,
                                              runtime::BufferPool& pool) {
  runtime::gpu::demand();
  try {
    runtime::Holdings holdings(std::vector<bool>(inputs.size()), std::vector<bool>(fixed.outputs().size()));
    GpuProgram program(std::move(fixed), {});
    program.prepare(std::numeric_limits<double>::infinity());
    vulkan::Traffic traffic;
    return program.run(inputs, holdings, pool, GpuProgram::Delivery::kAtOnce, traffic);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    return std::nullopt;
  }
}

}  // namespace

Replay::Replay(const Dump& dump, settings::Device device, int first_steps)
    : feedback_(dump.function.feedback),
      inputs_(dump.inputs),
      computation_(dump.function.title, dump.function.graph, dump.function.weights,
                   {device, mark_state(feedback_)}) {
  while (steps_ < first_steps) step();
}

void Replay::step() {
  std::vector<Tensor> outputs = computation_(inputs_);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_state(feedback_[i])) inputs_[feedback_[i]] = std::move(outputs[i]);
  }
  ++steps_;
}

std::vector<Tensor> run_unchecked(const ir::Graph& graph, ir::Operands inputs, settings::Device device) {
  const FlushDenormals flush;
  ir::Graph fixed = passes::specialize(graph, inputs);
  const auto pool = std::make_shared<runtime::BufferPool>();
  if (device == settings::Device::kGpu) {
    if (auto outputs = run_on_gpu(fixed, inputs, *pool)) return std::move(*outputs);
  }
  Store store;
  return runtime::Program(std::move(fixed), runtime::cpu_backend(), std::vector<bool>(inputs.size()))
      .run(inputs, store, *pool);
}

}  // namespace wootz::tensorflow

#include "runtime/computation.h"

#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "passes/passes.h"
#include "runtime/chooser.h"
#include "runtime/device.h"
#include "runtime/gpu_runner.h"

namespace wootz::runtime {
namespace {

using settings::Device;

int64_t count_ops(const ir::Graph& graph) {
  return std::ranges::count_if(
      graph.nodes(), [](const ir::Node& node) { return !node.is(ir::kInput) && !node.is(ir::kConstant); });
}

}  // namespace

struct Computation::Compiled {
  std::vector<int64_t> signature;
  SizeClass size;
  std::shared_ptr<const Program> cpu;
  std::atomic<double> least_cpu_seconds = std::numeric_limits<double>::infinity();
  GpuRunner::Slot gpu;
};

Computation::Computation(std::string name, ir::Graph graph, std::vector<bool> weights, Placement placement)
    : name_(std::move(name)),
      graph_(std::make_shared<const ir::Graph>(std::move(graph))),
      static_inputs_(passes::find_static_inputs(*graph_)),
      device_(placement.device.value_or(settings::device())),
      is_placed_(placement.device.has_value()),
      is_native_(placement.is_native),
      weights_(std::move(weights)) {
  weights_.resize(graph_->inputs().size());
  placement.deferrable.resize(graph_->outputs().size());
  chooser_ = std::make_unique<Chooser>(name_, graph_, weights_, placement);
  gpu_ = std::make_unique<GpuRunner>(name_, count_ops(*graph_),
                                     Holdings(weights_, placement.deferrable, placement.is_native),
                                     std::move(placement.precision));
}

Computation::~Computation() = default;

const report::Tally* Computation::gpu_tally() const { return gpu_->tally(); }

void Computation::drop_halves() { gpu_->drop_halves(); }

std::vector<Tensor> Computation::operator()(ir::Operands inputs) {
  require(inputs.size() == graph_->inputs().size(), name_, " takes ", graph_->inputs().size(),
          " inputs, not ", inputs.size());
  const FlushDenormals flush;
  Residency::shared().fill(inputs, static_inputs_);
  const std::shared_ptr<Compiled> compiled = compiled_for(inputs);
  if (std::optional<std::string> reason = why_not_gpu())
    return run_on_cpu(*compiled, inputs, {false, std::move(*reason)}, false);

  const bool by_rule = device_ == Device::kAuto && is_choice_by_rule;
  const bool is_timed = device_ == Device::kAuto && !by_rule;
  report::Choice choice = is_timed ? chooser_->choose(compiled->size)
                                   : report::Choice{true, by_rule ? "by the fixed rule, it is large enough"
                                                                  : "the GPU was asked for"};
  if (choice.is_gpu) {
    if (auto outputs = run_on_gpu(*compiled, inputs, by_rule, choice)) return std::move(*outputs);
  }
  return run_on_cpu(*compiled, inputs, choice, is_timed);
}

// All that a program depends on: each input's type and shape, and the bytes of the static ones.
std::vector<int64_t> Computation::signature_of(ir::Operands inputs) const {
  std::vector<int64_t> signature;
  signature.reserve(4 * inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    signature.push_back(static_cast<int64_t>(input.dtype()));
    signature.push_back(input.shape().rank());
    signature.insert(signature.end(), input.shape().begin(), input.shape().end());
    if (!static_inputs_[i] || input.count() == 0) continue;
    const size_t end = signature.size();
    signature.resize(end + divide_up(input.bytes(), sizeof(int64_t)));
    std::memcpy(&signature[end], input.data(), input.bytes());
  }
  return signature;
}

std::shared_ptr<Computation::Compiled> Computation::compiled_for(ir::Operands inputs) {
  std::vector<int64_t> signature = signature_of(inputs);
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(programs_, signature, &Compiled::signature);
      found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
    return *found;
  }
  if (programs_.size() == kMaxPrograms) programs_.pop_back();
  Compiled& compiled = *programs_.emplace_front(std::make_shared<Compiled>());
  compiled.signature = std::move(signature);
  compiled.size = SizeClass::of(inputs, weights_);
  return programs_.front();
}

// What rules the GPU out for all shapes. Throws if WOOTZ_DEVICE demands a GPU and there is none.
std::optional<std::string> Computation::why_not_gpu() const {
  if (device_ == Device::kCpu) return is_placed_ ? "the caller asked for the CPU" : "WOOTZ_DEVICE=cpu";
  if (is_gpu_hidden) return "the GPU is hidden";
  if (Residency::shared().is_abandoned()) return "the GPU was lost";
  // Unless a GPU is likely to be used, the driver is left for a trial to start.
  if (device_ == Device::kAuto && !is_choice_by_rule && vulkan::may_have_hardware() && !vulkan::is_forked())
    return std::nullopt;
  std::string reason = vulkan::why_no_adapter(device_ == Device::kGpu);
  if (reason.empty()) return std::nullopt;
  if (device_ == Device::kAuto || vulkan::is_forked()) return reason;
  fail(ErrorCode::kUnsupported, "WOOTZ_DEVICE=gpu, but there is no usable GPU: ", reason,
       "; use auto or cpu");
}

std::shared_ptr<const Program> Computation::compile_for_cpu(ir::Operands inputs) const {
  return std::make_shared<const Program>(passes::specialize(*graph_, inputs), cpu_backend(), weights_);
}

std::optional<std::vector<Tensor>> Computation::run_on_gpu(Compiled& compiled, ir::Operands inputs,
                                                           bool by_rule, report::Choice& choice) {
  // A check's program is not kept, since that would keep its workspace.
  std::shared_ptr<const Program> reference;
  const auto on_cpu = [&](ir::Operands its_inputs) {
    if (!reference) reference = compile_for_cpu(inputs);
    Store store;
    return reference->run(its_inputs, store, *std::make_shared<BufferPool>());
  };
  if (!by_rule && !is_native_) announce(true);
  const bool warns = is_native_ && device_ == Device::kGpu;
  auto outputs =
      gpu_->run(compiled.gpu, {inputs, *graph_, static_inputs_, on_cpu, by_rule, warns}, *pool_, choice);
  if (outputs && !is_native_) announce(true);
  was_on_gpu_ = outputs.has_value();
  return outputs;
}

std::vector<Tensor> Computation::run_on_cpu(Compiled& compiled, ir::Operands inputs,
                                            const report::Choice& choice, bool is_timed) {
  {
    const std::lock_guard lock(mutex_);
    if (!compiled.cpu) {
      if (!is_native_) announce(false);
      compiled.cpu = compile_for_cpu(inputs);
      if (cpu_tally_ == nullptr)
        cpu_tally_ = &report::open_tally(name_, "cpu", count_ops(*graph_), compiled.cpu->kernel_count());
      ++cpu_tally_->compilations;
    }
  }
  cpu_tally_->explain(choice);
  was_on_gpu_ = false;
  Residency::shared().fill(inputs);
  const Stopwatch watch;
  std::vector<Tensor> outputs = compiled.cpu->run(inputs, store_, *pool_);
  const double seconds = watch.seconds();
  cpu_tally_->nanoseconds += static_cast<int64_t>(seconds * 1e9);
  ++cpu_tally_->calls;
  if (is_timed) {
    const double least_seconds = std::min(compiled.least_cpu_seconds.load(), seconds);
    compiled.least_cpu_seconds = least_seconds;
    chooser_->note(compiled.size, inputs, seconds, least_seconds);
  }
  return outputs;
}

}  // namespace wootz::runtime

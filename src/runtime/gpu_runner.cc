#include "runtime/gpu_runner.h"

#include <algorithm>

#include "base/messages.h"
#include "passes/passes.h"
#include "runtime/comparison.h"
#include "runtime/device.h"

namespace wootz::runtime {
namespace {

std::nullopt_t decline(report::Choice& choice, std::string reason) {
  choice.is_gpu = false;
  choice.reason = std::move(reason);
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<Tensor>> GpuRunner::run(Slot& slot, const Call& call, BufferPool& pool,
                                                  report::Choice& choice) {
  const std::lock_guard lock(mutex_);
  if (!mismatch_.empty()) return decline(choice, mismatch_);
  if (!slot.refusal.empty()) return decline(choice, slot.refusal);

  // What this throws is not the GPU's fault.
  std::optional<ir::Graph> fixed;
  if (!slot.program) fixed = passes::specialize(call.graph, call.inputs);
  try {
    if (fixed) slot.program = std::make_unique<GpuProgram>(std::move(*fixed));
    if (call.by_rule && !slot.program->is_worthwhile(holdings_))
      return decline(choice, "by the fixed rule, it is too small for the GPU");
    return attempt(slot, call, pool, choice);
  } catch (const vulkan::DeviceLost& loss) {
    Residency::shared().abandon_gpu(text(name_, ": ", loss.what()));
    slot.refusal = "the GPU was lost";
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) {
      refuse_for_memory(slot, error);
    } else if (error.code() == ErrorCode::kUnsupported) {
      slot.refusal = text("the GPU cannot run it: ", error.what());
      if (call.warns) messages::warn(text(name_, " runs on the CPU, since ", slot.refusal, "."));
    } else {
      throw;
    }
  }
  slot.program = nullptr;
  return decline(choice, slot.refusal);
}

std::optional<std::vector<Tensor>> GpuRunner::attempt(Slot& slot, const Call& call, BufferPool& pool,
                                                      report::Choice& choice) {
  GpuProgram& program = *slot.program;
  const std::vector<VkPipeline>& pipelines = program.executable().pipelines();
  const SizeClass size = SizeClass::of(call.inputs, holdings_.is_weight);
  if (!slot.is_checked) {
    program.prepare(std::numeric_limits<double>::infinity());
    slot.is_checked = !is_new(slot, size);
  }
  if (!slot.is_checked) Residency::shared().fill(call.inputs);

  using Delivery = GpuProgram::Delivery;
  const Stopwatch watch;
  vulkan::Traffic traffic;
  std::optional<std::vector<Tensor>> outputs = program.run(
      call.inputs, holdings_, pool, slot.is_checked ? Delivery::kDeferred : Delivery::kAtOnce, traffic);
  const double seconds = watch.seconds();
  if (!outputs) return decline(choice, "a kernel on the GPU met bad data");

  if (!slot.is_checked) {
    if (const auto mismatch = find_mismatch(call.inputs, call.static_inputs, *outputs, call.on_cpu)) {
      messages::warn(text("the GPU's results for ", name_, " differ from the CPU's (", *mismatch,
                          "). They were dropped, and it goes on, on the CPU."));
      slot.program = nullptr;
      return decline(choice, mismatch_ = "the GPU's results differ from the CPU's");
    }
    slot.is_checked = true;
    checked_sizes_.insert(size);
    checked_pipelines_.insert(pipelines.begin(), pipelines.end());
  }

  if (tally_ == nullptr)
    tally_ = holdings_.tally = &report::open_tally(name_, "gpu", ops_, std::ssize(pipelines));
  report::Tally& tally = *tally_;
  if (!std::exchange(slot.is_counted, true)) ++tally.compilations;
  ++tally.calls;
  tally.nanoseconds += static_cast<int64_t>(seconds * 1e9);
  count(traffic, tally);
  tally.explain(choice);
  return outputs;
}

// To check every shape of ragged batches would be to run them all twice.
bool GpuRunner::is_new(const Slot& slot, SizeClass size) const {
  return !checked_sizes_.contains(size) ||
         std::ranges::any_of(slot.program->executable().pipelines(),
                             [&](VkPipeline pipeline) { return !checked_pipelines_.contains(pipeline); });
}

// Smaller shapes stay on the GPU.
void GpuRunner::refuse_for_memory(Slot& slot, const Error& error) {
  slot.refusal = text("the GPU ran out of memory: ", error.what());
  if (vulkan::Device* device = vulkan::Device::if_open()) device->pool.trim();
  if (has_warned_of_memory.exchange(true)) return;
  messages::warn(text("the GPU ran out of memory for ", name_, " (", error.what(),
                      "). No step was lost, and it goes on, on the CPU."));
}

}  // namespace wootz::runtime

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
  if (precision_.has_halves) {
    try {
      auto outputs = run(slot.with_halves, precision_, call, pool, choice);
      if (precision_.has_halves) return outputs;  // Or else they have failed their check.
    } catch (const vulkan::Overflow& overflow) {
      if (!std::exchange(has_warned_of_overflow_, true)) {
        messages::warn(
            text("in ", name_, ", ", overflow.what(),
                 ". The call was run again in float32, as any other such will be. To keep the layer in "
                 "float32, convert the model with samples like this input."));
      }
    }
  }
  return run(slot.in_float32, {}, call, pool, choice);
}

void GpuRunner::drop_halves() {
  const std::lock_guard lock(mutex_);
  precision_ = {};
}

std::optional<std::vector<Tensor>> GpuRunner::run(Version& version, const ir::Precision& precision,
                                                  const Call& call, BufferPool& pool,
                                                  report::Choice& choice) {
  if (!mismatch_.empty()) return decline(choice, mismatch_);
  if (!version.refusal.empty()) return decline(choice, version.refusal);

  // What this throws is not the GPU's fault.
  std::optional<ir::Graph> fixed;
  if (!version.program) fixed = passes::specialize(call.graph, call.inputs);
  try {
    if (fixed) version.program = std::make_unique<GpuProgram>(std::move(*fixed), precision);
    if (call.by_rule && !version.program->is_worthwhile(holdings_))
      return decline(choice, "by the fixed rule, it is too small for the GPU");
    return attempt(version, call, pool, choice);
  } catch (const vulkan::DeviceLost& loss) {
    Residency::shared().abandon_gpu(text(name_, ": ", loss.what()));
    version.refusal = "the GPU was lost";
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) {
      refuse_for_memory(version, error);
    } else if (error.code() == ErrorCode::kUnsupported) {
      version.refusal = text("the GPU cannot run it: ", error.what());
      if (call.warns) messages::warn(text(name_, " runs on the CPU, since ", version.refusal, "."));
    } else {
      throw;
    }
  }
  version.program = nullptr;
  return decline(choice, version.refusal);
}

std::optional<std::vector<Tensor>> GpuRunner::attempt(Version& version, const Call& call, BufferPool& pool,
                                                      report::Choice& choice) {
  GpuProgram& program = *version.program;
  const std::vector<VkPipeline>& pipelines = program.executable().pipelines();
  const SizeClass size = SizeClass::of(call.inputs, holdings_.is_weight);
  if (!version.is_checked) {
    program.prepare(std::numeric_limits<double>::infinity());
    version.is_checked = !is_new(version, size);
  }
  if (!version.is_checked) Residency::shared().fill(call.inputs);

  using Delivery = GpuProgram::Delivery;
  const Stopwatch watch;
  vulkan::Traffic traffic;
  std::optional<std::vector<Tensor>> outputs = program.run(
      call.inputs, holdings_, pool, version.is_checked ? Delivery::kDeferred : Delivery::kAtOnce, traffic);
  const double seconds = watch.seconds();
  if (!outputs) return decline(choice, "a kernel on the GPU met bad data");

  if (!version.is_checked) {
    const bool has_halves = program.has_halves();
    if (const auto mismatch = find_mismatch(call.inputs, call.static_inputs, *outputs, call.on_cpu,
                                            has_halves ? kHalfRounding : kFloatRounding)) {
      messages::warn(text("the GPU's results for ", name_, has_halves ? " in float16" : "",
                          " differ from the CPU's (", *mismatch, "). They were dropped, and it goes on, ",
                          has_halves ? "in float32." : "on the CPU."));
      version.program = nullptr;
      if (!has_halves) return decline(choice, mismatch_ = "the GPU's results differ from the CPU's");
      precision_ = {};
      return std::nullopt;
    }
    version.is_checked = true;
    checked_sizes_.insert(size);
    checked_pipelines_.insert(pipelines.begin(), pipelines.end());
  }

  if (tally_ == nullptr)
    tally_ = holdings_.tally = &report::open_tally(name_, "gpu", ops_, std::ssize(pipelines));
  report::Tally& tally = *tally_;
  if (!std::exchange(version.is_counted, true)) ++tally.compilations;
  ++tally.calls;
  tally.nanoseconds += static_cast<int64_t>(seconds * 1e9);
  count(traffic, tally);
  tally.explain(choice);
  return outputs;
}

// To check every shape of ragged batches would be to run them all twice.
bool GpuRunner::is_new(const Version& version, SizeClass size) const {
  return !checked_sizes_.contains(size) ||
         std::ranges::any_of(version.program->executable().pipelines(),
                             [&](VkPipeline pipeline) { return !checked_pipelines_.contains(pipeline); });
}

// Smaller shapes stay on the GPU.
void GpuRunner::refuse_for_memory(Version& version, const Error& error) {
  version.refusal = text("the GPU ran out of memory: ", error.what());
  if (vulkan::Device* device = vulkan::Device::if_open()) device->pool.trim();
  if (has_warned_of_memory.exchange(true)) return;
  messages::warn(text("the GPU ran out of memory for ", name_, " (", error.what(),
                      "). No step was lost, and it goes on, on the CPU."));
}

}  // namespace wootz::runtime

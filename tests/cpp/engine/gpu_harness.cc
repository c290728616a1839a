#include "engine/gpu_harness.h"

#include <cstdlib>

#include "base/messages.h"
#include "passes/passes.h"
#include "runtime/device.h"
#include "runtime/gpu.h"
#include "runtime/residency.h"
#include "runtime/trial.h"
#include "vulkan/executable.h"

namespace wootz::test {
namespace {

using vulkan::Block;
using vulkan::kAreaAlignment;

constexpr std::byte kPoison{0xff};  // A NaN, and no bool.

std::string chosen_device() {
  const char* device = std::getenv("_WOOTZ_TEST_DEVICE");
  return device != nullptr ? device : "";
}

// A block, and what it is to hold before a run: poison, to some way past `bytes`.
struct Poisoned {
  Poisoned(Block::Kind kind, int64_t bytes)
      : content(round_up(bytes, kAreaAlignment) + kAreaAlignment, kPoison),
        block(vulkan::Device::shared().pool.take(kind, std::ssize(content))) {}

  vulkan::Copy copy() { return {content.data(), {block}, std::ssize(content)}; }

  std::vector<std::byte> content;
  vulkan::Lease block;
};

// Nothing if a shader faults.
std::optional<Tensors> run(vulkan::Executable& executable, const ir::Graph& graph,
                           const ir::MemoryPlan& memory, const Tensors& inputs) {
  const vulkan::Plan& plan = executable.plan();
  std::vector<int64_t> offsets = {0};
  for (const Tensor& input : inputs)
    offsets.push_back(offsets.back() + round_up(input.bytes(), kAreaAlignment) + kAreaAlignment);
  Poisoned operands(Block::Kind::kTensors, offsets.back());
  Poisoned results(Block::Kind::kTensors, plan.result_bytes);
  Poisoned workspace(Block::Kind::kWorkspace, plan.workspace_bytes);
  vulkan::Executable::Call call = {{},
                                   results.block,
                                   workspace.block,
                                   {operands.copy(), results.copy(), workspace.copy()},
                                   {results.copy()}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::copy_n(inputs[i].data(), inputs[i].bytes(), &operands.content[offsets[i]]);
    call.inputs.push_back({operands.block, offsets[i]});
  }
  vulkan::Traffic traffic;
  if (!executable.run(std::move(call), traffic)) return std::nullopt;

  Tensors filled;
  for (size_t i = 0; i < plan.results.size(); ++i) {
    const Tensor& result =
        filled.emplace_back(graph.dtype(memory.results[i]), graph.shape(memory.results[i]));
    std::byte* place = &results.content[plan.results[i].offset];
    std::copy_n(place, result.bytes(), result.data());
    std::fill_n(place, result.bytes(), kPoison);
  }
  EXPECT_EQ(std::ranges::count(results.content, kPoison), std::ssize(results.content))
      << "a shader wrote outside its result";
  return memory.outputs_of(graph, inputs, filled);
}

}  // namespace

std::string why_no_gpu() {
  if (chosen_device() == "cpu") return "_WOOTZ_TEST_DEVICE=cpu";
  std::string reason = vulkan::why_no_adapter(true);
  EXPECT_TRUE(reason.empty() || !is_gpu_only()) << reason;
  return reason;
}

bool is_gpu_only() { return chosen_device() == "gpu"; }

std::optional<vulkan::Limits> gpu_limits() {
  if (!why_no_gpu().empty()) return std::nullopt;
  return vulkan::Adapter::shared().limits;
}

GpuRun run_on_gpu(const ir::Graph& graph, const Tensors& inputs, const ir::Precision& precision) {
  vulkan::Device& device = vulkan::Device::shared();
  const ir::MemoryPlan memory = passes::plan_memory(graph);
  vulkan::Plan plan;
  try {
    plan = vulkan::make_plan(graph, memory, device.limits(), precision);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    return {std::nullopt, error.what()};
  }
  vulkan::Executable executable(device, std::move(plan));
  std::optional<Tensors> outputs = run(executable, graph, memory, inputs);
  EXPECT_TRUE(outputs == run(executable, graph, memory, inputs)) << "two runs differ on Vulkan";
  return {std::move(outputs), "a shader faulted"};
}

void WithGpu::SetUp() {
  if (const std::string reason = why_no_gpu(); !reason.empty())
    GTEST_SKIP() << "Nothing runs on Vulkan, here or in the tests of ops: " << reason;
  vulkan::options().backup_milliseconds = 1 << 30;  // No test depends on how fast the device is.
  runtime::announce(false);
  messages::hold(true);
}

void WithGpu::TearDown() {
  runtime::Trial::wait_for_all();
  runtime::gpu::flush();
  runtime::gpu::hide(false);
  runtime::gpu::choose_by_rule(false);
  runtime::gpu::limit_memory(INT64_MAX);
  runtime::has_warned_of_memory = false;
  runtime::Residency::shared().forgive();
  vulkan::options() = saved_;
  if (vulkan::Device* device = vulkan::Device::if_open()) {
    device->connection.set_alive(true);
    device->pool.trim();
  }
  EXPECT_EQ(messages::take(), "");
  messages::hold(false);
}

}  // namespace wootz::test

#pragma once

#include "engine/harness.h"
#include "vulkan/options.h"

// The harness's Vulkan side. The validation layer is always on, and the disk cache is a temporary folder.
namespace wootz::test {

// Empty if the tests use a device.
std::string why_no_gpu();

bool is_gpu_only();

struct GpuRun {
  std::optional<Tensors> outputs;
  std::string excuse;  // If there are none.
};

// `graph` has been through the passes.
GpuRun run_on_gpu(const ir::Graph& graph, const Tensors& inputs, const ir::Precision& precision = {});

// For tests of the GPU's runtime. It skips them if there is no device, holds the messages, and afterwards
// undoes their options and their faults.
class WithGpu : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  vulkan::Options saved_ = vulkan::options();
};

}  // namespace wootz::test

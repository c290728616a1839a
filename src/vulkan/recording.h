#pragma once

#include "vulkan/device.h"

namespace wootz::vulkan {

// Where a plan's areas lie in one run. An area that no dispatch reaches needs no block.
struct Areas {
  std::vector<Location> inputs;
  Location results, workspace, constants, table;

  // The same for two runs only if they bind the same memory.
  std::vector<int64_t> identity() const;
};

// A plan's dispatches as command buffers, which can be replayed as long as the blocks that they bind live.
class Recording {
 public:
  // `pipelines` has one for each dispatch. A part ends before each of the dispatches `ends`.
  Recording(Device& device, const Plan& plan, std::span<const VkPipeline> pipelines, const Areas& areas,
            std::span<const size_t> ends);

  std::span<const VkCommandBuffer> parts() const { return commands_.buffers(); }

  // After a run, if the profile is on, adds each dispatch's time to it.
  void add_to_profile(const Plan& plan) const;

 private:
  std::vector<VkDescriptorSet> describe(const Plan& plan, const Areas& areas);

  Device& device_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> timestamps_;  // Before and after each dispatch.
  Commands commands_;
};

}  // namespace wootz::vulkan

#pragma once

#include "base/function_ref.h"
#include "vulkan/connection.h"

namespace wootz::vulkan {

// Command buffers, in a pool of their own so that any thread may drop them.
class Commands {
 public:
  Commands(const Connection& connection, size_t count);

  const std::vector<VkCommandBuffer>& buffers() const { return buffers_; }

  // Records a buffer afresh. Its commands wait for all that was submitted before, and the host sees what they
  // write.
  void record(size_t index, FunctionRef<void(VkCommandBuffer)> write) const;

 private:
  Owned<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> buffers_;
};

// Makes the next dispatch wait for the last.
void separate_dispatches(VkCommandBuffer commands);

}  // namespace wootz::vulkan

#pragma once

#include <span>

#include "vulkan/block_pool.h"
#include "vulkan/commands.h"

namespace wootz::vulkan {

// Bytes on the host, and their place on the device.
struct Copy {
  std::byte* host;
  Location device;
  int64_t bytes;
};

struct Traffic {
  int64_t recordings = 0, dispatches = 0, submits = 0, bytes_to_gpu = 0, bytes_from_gpu = 0;
};

// Hands work to the device and waits for it. It is for one thread at a time.
class Queue {
 public:
  struct Work {
    std::span<const Copy> uploads;
    std::span<const VkCommandBuffer> parts;
    std::span<const Copy> downloads;
    double expected_seconds = 0;
  };

  Queue(Connection& connection, BlockPool& pool);

  // Does the work in order, with a submit for each part; the copies ride with the first and the last. Gives
  // the seconds that the device took. Throws DeviceLost, also if that is far longer than expected.
  double run(const Work& work, Traffic& traffic);

  // Waits in vain, as for a device that hangs.
  void simulate_hang();

  // Has the next run end early with no error, as on a device that has been reset.
  void simulate_reset() { drops_receipt_ = true; }

 private:
  void submit(std::span<const VkCommandBuffer> buffers, VkFence fence);
  void wait(double seconds);
  [[noreturn]] void lose(const std::string& cause);

  Connection& connection_;
  BlockPool& pool_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkFence> fence_;
  Commands copies_;  // The uploads, and the downloads.

  // A word that the last command of a run sets. The wait for a lost device may report success.
  Block receipt_;
  Commands signing_;
  bool drops_receipt_ = false;
};

}  // namespace wootz::vulkan

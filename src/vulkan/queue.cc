#include "vulkan/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/stopwatch.h"
#include "vulkan/instance.h"

namespace wootz::vulkan {
namespace {

enum class Direction { kUp, kDown };

// The copies of one direction. Those whose block the host cannot reach lie one after another in a staging
// block.
class Transfer {
 public:
  Transfer(std::span<const Copy> copies, Direction direction) : copies_(copies), direction_(direction) {}

  int64_t staged_bytes() const {
    int64_t total = 0;
    for (const Copy& copy : copies_) total += staged_bytes(copy);
    return total;
  }

  // The host's share: before the device's on the way up, and after it on the way down. Gives the bytes.
  int64_t copy_on_host(const Lease& staging) const {
    int64_t offset = 0;
    int64_t total = 0;
    for (const Copy& copy : copies_) {
      if (copy.bytes == 0) continue;
      std::byte* other =
          staged_bytes(copy) > 0 ? staging->host() + offset : copy.device.block->host() + copy.device.offset;
      if (direction_ == Direction::kUp) {
        std::memcpy(other, copy.host, copy.bytes);
      } else {
        std::memcpy(copy.host, other, copy.bytes);
      }
      offset += staged_bytes(copy);
      total += copy.bytes;
    }
    return total;
  }

  // Neighbours in a block go in one command.
  void copy_on_device(VkCommandBuffer commands, const Block& staging) const {
    VkDeviceSize staged = 0;
    for (auto copy = copies_.begin(); copy != copies_.end();) {
      const Location& start = copy->device;
      int64_t end = start.offset;
      do {
        end += staged_bytes(*copy++);
      } while (copy != copies_.end() && copy->device.block == start.block && copy->device.offset == end);
      const auto offset = static_cast<VkDeviceSize>(start.offset);
      const auto bytes = static_cast<VkDeviceSize>(end - start.offset);
      if (bytes == 0) continue;
      if (direction_ == Direction::kUp) {
        const VkBufferCopy region = {staged, offset, bytes};
        vkCmdCopyBuffer(commands, staging.buffer(), start.block->buffer(), 1, &region);
      } else {
        const VkBufferCopy region = {offset, staged, bytes};
        vkCmdCopyBuffer(commands, start.block->buffer(), staging.buffer(), 1, &region);
      }
      staged += bytes;
    }
  }

 private:
  static int64_t staged_bytes(const Copy& copy) {
    return copy.bytes == 0 || copy.device.block->host() != nullptr ? 0 : round_up(copy.bytes, kAreaAlignment);
  }

  std::span<const Copy> copies_;
  Direction direction_;
};

// A system's watchdog gives up well within this. A software device compiles its shaders as it meets them, and
// shares the CPU.
double time_limit(const Adapter& adapter, double expected_seconds) {
  return (adapter.limits.is_software ? 1800 : 30) + 20 * expected_seconds;
}

}  // namespace

Queue::Queue(Connection& connection, BlockPool& pool)
    : connection_(connection),
      pool_(pool),
      fence_(connection.create(vkCreateFence, vkDestroyFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                               "create a fence")),
      copies_(connection, 2),
      receipt_(connection, Block::Kind::kStaging, kAreaAlignment),
      signing_(connection, 1) {
  signing_.record(0, [&](VkCommandBuffer commands) {
    vkCmdFillBuffer(commands, receipt_.buffer(), 0, sizeof(uint32_t), 1);
  });
  vkGetDeviceQueue(connection.handle(), connection.adapter().queue_family, 0, &queue_);
}

double Queue::run(const Work& work, Traffic& traffic) {
  const Transfer up(work.uploads, Direction::kUp);
  const Transfer down(work.downloads, Direction::kDown);
  // The uploads have left the staging block before the downloads arrive.
  const int64_t staged_bytes = std::max(up.staged_bytes(), down.staged_bytes());
  if ((staged_bytes > 0 || !work.parts.empty()) && !connection_.is_alive()) lose("it no longer answers");
  const Lease staging = staged_bytes > 0 ? pool_.take(Block::Kind::kStaging, staged_bytes) : nullptr;

  std::vector<VkCommandBuffer> buffers;
  buffers.reserve(work.parts.size() + 3);
  const auto add_copies = [&](const Transfer& transfer, size_t index) {
    if (transfer.staged_bytes() == 0) return;
    copies_.record(index, [&](VkCommandBuffer commands) { transfer.copy_on_device(commands, *staging); });
    buffers.push_back(copies_.buffers()[index]);
  };
  add_copies(up, 0);
  const size_t first_part = buffers.size();
  buffers.insert(buffers.end(), work.parts.begin(), work.parts.end());
  add_copies(down, 1);
  traffic.bytes_to_gpu += up.copy_on_host(staging);
  raise_objections();  // Invalid commands could crash the driver.

  const Stopwatch watch;
  if (!buffers.empty()) {
    auto* is_signed = reinterpret_cast<uint32_t*>(receipt_.host());
    *is_signed = 0;
    if (!std::exchange(drops_receipt_, false)) buffers.push_back(signing_.buffers()[0]);
    std::span<const VkCommandBuffer> left = buffers;
    for (size_t part = 1; part < work.parts.size(); ++part) {
      const size_t count = part == 1 ? first_part + 1 : 1;
      submit(left.first(count), VK_NULL_HANDLE);
      left = left.subspan(count);
    }
    submit(left, fence_.get());
    traffic.submits += std::max<int64_t>(std::ssize(work.parts), 1);
    wait(time_limit(connection_.adapter(), work.expected_seconds));
    if (*is_signed == 0) lose("it dropped its work");
  }
  const double seconds = watch.seconds();
  traffic.bytes_from_gpu += down.copy_on_host(staging);
  raise_objections();
  return seconds;
}

void Queue::simulate_hang() { wait(0.2); }

// Whatever the error, earlier submits may be under way with no fence to tell of their end.
void Queue::submit(std::span<const VkCommandBuffer> buffers, VkFence fence) {
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = length_of(buffers),
                             .pCommandBuffers = buffers.data()};
  if (const VkResult result = vkQueueSubmit(queue_, 1, &info, fence); result != VK_SUCCESS)
    lose(text("it refused work, with Vulkan's error ", int{result}));
}

void Queue::wait(double seconds) {
  VkFence fence = fence_.get();
  VkResult result =
      vkWaitForFences(connection_.handle(), 1, &fence, VK_TRUE, static_cast<uint64_t>(seconds * 1e9));
  if (result == VK_TIMEOUT) lose(text("it did not answer within ", seconds, " seconds"));
  if (result == VK_SUCCESS) result = vkResetFences(connection_.handle(), 1, &fence);
  if (result != VK_SUCCESS) lose(text("its work failed, with Vulkan's error ", int{result}));
}

void Queue::lose(const std::string& cause) {
  connection_.set_alive(false);
  throw DeviceLost(cause);
}

}  // namespace wootz::vulkan

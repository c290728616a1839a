#include "vulkan/block_pool.h"

#include <algorithm>
#include <bit>

#include "base/free_memory.h"
#include "vulkan/options.h"

namespace wootz::vulkan {
namespace {

constexpr int64_t kIdleTakes = 256;  // A block that so many takes have passed over is freed.

std::atomic<int64_t> user_limit = INT64_MAX;

int64_t on_device(const Block& block) { return block.kind() == Block::Kind::kStaging ? 0 : block.bytes(); }

// What this process could have in all of the device's largest heap, given that it has `held` bytes there.
int64_t room_in_heap(const Adapter& adapter, int64_t held) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           .pNext = adapter.has_budget ? &budgets : nullptr};
  vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &all);
  int64_t room = 0;
  for (uint32_t i = 0; i < all.memoryProperties.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = all.memoryProperties.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    const int64_t free =
        static_cast<int64_t>(budgets.heapBudget[i]) - static_cast<int64_t>(budgets.heapUsage[i]);
    room = std::max(room, adapter.has_budget ? held + free : static_cast<int64_t>(heap.size));
  }
  return room;
}

}  // namespace

Lease BlockPool::take(Block::Kind kind, int64_t bytes) {
  std::unique_ptr<Block> block;
  {
    const std::lock_guard lock(mutex_);
    ++takes_;
    block = reuse(kind, size_class(bytes));
    idle_.remove_if([&](const Idle& idle) { return takes_ - idle.since > kIdleTakes; });
    if (!block) block = allocate(kind, size_class(bytes));
    use_.current += on_device(*block);
    use_.peak = std::max(use_.peak, use_.current);
  }
  return {block.release(), [this](Block* unused) { give_back(unused); }};
}

// Eight to a doubling, so that ragged batches meet the same blocks again.
int64_t BlockPool::size_class(int64_t bytes) const {
  const int64_t page = std::max<int64_t>(connection_.adapter().import_alignment, 4096);
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return round_up(std::max<int64_t>(bytes, 1), std::max(page, eighth));
}

// Tensors may stay for long, so their block must fit. The other kinds come back after each run, and one block
// of the largest size serves all programs. Among equals the oldest is taken, so that the same ones come up
// each time.
std::unique_ptr<Block> BlockPool::reuse(Block::Kind kind, int64_t bytes) {
  const bool must_fit = kind == Block::Kind::kTensors;
  auto best = idle_.end();
  for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
    const Block& block = *idle->block;
    if (block.kind() != kind || block.bytes() < bytes || (must_fit && block.bytes() > bytes)) continue;
    if (best == idle_.end() || block.serial() < best->block->serial()) best = idle;
  }
  if (best == idle_.end()) {
    if (!must_fit) idle_.remove_if([&](const Idle& idle) { return idle.block->kind() == kind; });
    return nullptr;
  }
  std::unique_ptr<Block> block = std::move(best->block);
  idle_.erase(best);
  return block;
}

std::unique_ptr<Block> BlockPool::allocate(Block::Kind kind, int64_t bytes) {
  const int64_t largest = connection_.adapter().largest_block;
  if (bytes > largest)
    fail(ErrorCode::kOutOfMemory, "it needs ", bytes, " bytes at once, and the driver allows ", largest);
  if (kind != Block::Kind::kStaging) {
    const int64_t allowed = budget();
    if (use_.current + bytes > allowed)
      fail(ErrorCode::kOutOfMemory, "it needs ", use_.current + bytes, " bytes, and the budget is ", allowed);
    while (held() + bytes > allowed) idle_.pop_front();
  }
  try {
    return std::make_unique<Block>(connection_, kind, bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory || idle_.empty()) throw;
    idle_.clear();
    return std::make_unique<Block>(connection_, kind, bytes);
  }
}

int64_t BlockPool::held() const {
  int64_t bytes = use_.current;
  for (const Idle& idle : idle_) bytes += on_device(*idle.block);
  return bytes;
}

// It is taken anew for each allocation, as other programs come and go. The rest is left to them and the
// driver.
int64_t BlockPool::budget() const {
  const Adapter& adapter = connection_.adapter();
  int64_t bytes = options().budget > 0 ? std::min(options().budget, user_limit.load()) : user_limit.load();
  if (!adapter.limits.is_software) bytes = std::min(bytes, room_in_heap(adapter, held()) / 10 * 9);
  if (adapter.type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    bytes = std::min(bytes, (held() + free_memory()) / 10 * 8);
  return bytes;
}

void BlockPool::give_back(Block* block) {
  std::unique_ptr<Block> owned(block);
  if (is_forked()) return;  // The mutex may have been held at the fork.
  const std::lock_guard lock(mutex_);
  use_.current -= on_device(*block);
  idle_.push_back({std::move(owned), takes_});
}

void BlockPool::trim() {
  if (is_forked()) return;
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

BlockPool::Use BlockPool::use() {
  const std::lock_guard lock(mutex_);
  return use_;
}

void BlockPool::reset_peak() {
  const std::lock_guard lock(mutex_);
  use_.peak = use_.current;
}

void BlockPool::limit(int64_t bytes) { user_limit = bytes; }

}  // namespace wootz::vulkan

#include "runtime/buffer_pool.h"

#include <algorithm>

#include "base/sanitizers.h"

namespace wootz::runtime {

Buffer BufferPool::take(int64_t bytes) {
  // malloc recycles small blocks well by itself.
  constexpr int64_t kMinPooledBytes = 16 << 10;
  if (bytes < kMinPooledBytes) return allocate_buffer(bytes);
  Buffer buffer;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(idle_, bytes, &Idle::bytes); found != idle_.end()) {
      buffer = std::move(found->buffer);
      idle_bytes_ -= bytes;
      idle_.erase(found);
    }
  }
  if (!buffer) buffer = allocate_buffer(bytes);
  std::byte* data = buffer.get();
  unpoison(data, bytes);
  return {data, [pool = weak_from_this(), idle = Idle{bytes, std::move(buffer)}](std::byte*) mutable {
            if (const auto alive = pool.lock()) alive->give_back(std::move(idle));
          }};
}

void BufferPool::allow(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = std::max(limit_, bytes);
}

void BufferPool::give_back(Idle idle) {
  poison(idle.buffer.get(), idle.bytes);
  const std::lock_guard lock(mutex_);
  idle_bytes_ += idle.bytes;
  idle_.push_back(std::move(idle));
  for (; idle_bytes_ > limit_; idle_.pop_front()) idle_bytes_ -= idle_.front().bytes;
}

}  // namespace wootz::runtime

#include "cpu/workspace.h"

#include <tuple>

#include "base/machine.h"
#include "base/sanitizers.h"

namespace wootz::cpu {

std::shared_ptr<Workspaces> Workspaces::shared() {
  struct Registry {
    std::mutex mutex;
    std::weak_ptr<Workspaces> current;
  };
  static auto* const registry = new Registry;  // Never destroyed: a step may be running at exit.
  const std::lock_guard lock(registry->mutex);
  std::shared_ptr<Workspaces> workspaces = registry->current.lock();
  if (!workspaces) registry->current = workspaces = std::make_shared<Workspaces>();
  return workspaces;
}

Workspaces::Loan::Loan(Workspaces& lender, int64_t bytes) : lender_(lender) {
  {
    const std::lock_guard lock(lender.mutex_);
    if (lender.idle_.empty()) {
      lender.idle_.reserve(++lender.blocks_);  // So that giving back cannot fail.
    } else {
      std::tie(bytes_, buffer_) = std::move(lender.idle_.back());
      lender.idle_.pop_back();
    }
  }
  if (buffer_ && bytes_ >= bytes) {
    unpoison(data(), bytes);
    return;
  }
  buffer_ = nullptr;  // Never both at once.
  // Optimising a large graph leaves much freed memory behind, in pieces too small to serve here.
  constexpr int64_t kLargeBytes = 16 << 20;
  if (bytes_ < kLargeBytes && bytes >= kLargeBytes) release_unused_memory();
  buffer_ = allocate_buffer(bytes);
  bytes_ = bytes;
}

Workspaces::Loan::~Loan() {
  poison(data(), bytes_);
  const std::lock_guard lock(lender_.mutex_);
  lender_.idle_.emplace_back(bytes_, std::move(buffer_));
}

}  // namespace wootz::cpu

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/stopwatch.h"
#include "ir/op.h"
#include "runtime/report.h"
#include "vulkan/queue.h"

namespace wootz::runtime {

// The block that holds some residents: the results of one run, or the weights that it uploaded.
struct Lodging {
  vulkan::Lease block;  // A computation lets go of its results' block when it runs again.
  report::Tally* tally = nullptr;
};

// The last value of some state that reached the host.
struct Backup {
  Buffer content;
  Stopwatch age;
  int64_t steps_behind = 0;
};

// A host buffer whose content is on the GPU too, or only there. While this lives, nobody else writes to the
// buffer and its address is not used again, so the address identifies the content.
struct Resident {
  Resident(Buffer buffer, int64_t size, std::shared_ptr<Lodging> home, int64_t place, int64_t output = -1)
      : host(std::move(buffer)), bytes(size), lodging(std::move(home)), offset(place), result_of(output) {}

  Buffer host;
  int64_t bytes;
  std::shared_ptr<Lodging> lodging;
  int64_t offset;
  int64_t result_of;  // The number of the output that it was made as, or -1.

  // The host buffer is yet to be filled. Until then it keeps the block, and a backup.
  std::atomic<bool> is_stale = false;
  vulkan::Lease kept = nullptr;
  Backup backup = {};

  // It has no block if the copy on the GPU is gone.
  vulkan::Location location() const { return {kept ? kept : lodging->block, offset}; }
};

// Knows which host buffers are on the GPU, for all computations, and brings back those that are only there.
class Residency {
 public:
  static Residency& shared();

  // Whoever runs work on the GPU, or touches a Resident or a Lodging, holds this.
  std::mutex& turn() { return turn_; }

  std::shared_ptr<Resident> find(const Tensor& tensor);
  void add(const std::shared_ptr<Resident>& resident);
  void forget(const Tensor& tensor);

  void start_deferring() { is_deferring_ = true; }

  // Whether a run that has the turn may leave its results stale. One that is `entitled` always may.
  bool may_defer(bool entitled);

  // These take the turn. They make the host's buffers valid: those of `tensors` or, if there are `marks`, of
  // the marked ones; or all.
  void fill(ir::Operands tensors, const std::vector<bool>& marks = {});
  void flush();

  // Gives the GPU up for good, with a warning. Stale buffers get their content if it can still be read, and
  // else their backups. It takes the turn.
  void abandon_gpu(const std::string& cause);
  bool is_abandoned() const { return is_abandoned_; }

  // Only tests can, as the faults that they inject do no harm.
  void forgive() { is_abandoned_ = false; }

 private:
  using Residents = std::vector<std::shared_ptr<Resident>>;

  Residents all_stale();
  void fill_or_abandon(const Residents& residents);
  void abandon_in_turn(const std::string& cause);

  std::mutex turn_;
  std::atomic<bool> is_deferring_ = false, may_have_stale_ = false, is_abandoned_ = false;

  std::mutex mutex_;  // Guards what follows. A call on the CPU takes only this, and so waits for no run.
  std::unordered_map<const std::byte*, std::weak_ptr<Resident>> by_address_;
  size_t size_to_sweep_at_ = 0;
};

void count(const vulkan::Traffic& traffic, report::Tally& tally);

}  // namespace wootz::runtime

#include "runtime/residency.h"

#include <algorithm>
#include <map>

#include "base/messages.h"
#include "vulkan/device.h"

namespace wootz::runtime {
namespace {

void mark_filled(Resident& resident) {
  resident.kept = nullptr;
  resident.backup = {};
  resident.is_stale = false;
}

// Those of one computation come in one submit.
void download(const std::vector<std::shared_ptr<Resident>>& residents) {
  std::map<report::Tally*, std::vector<Resident*>> by_maker;
  for (const auto& resident : residents) {
    if (resident->is_stale) by_maker[resident->lodging->tally].push_back(resident.get());
  }
  for (auto& [tally, group] : by_maker) {
    std::ranges::sort(group, {}, &Resident::offset);
    std::vector<vulkan::Copy> copies;
    for (const Resident* resident : group)
      copies.push_back({resident->host.get(), resident->location(), resident->bytes});
    vulkan::Traffic traffic;
    vulkan::Device::shared().queue.run({.downloads = copies}, traffic);
    for (Resident* resident : group) mark_filled(*resident);
    if (tally != nullptr) count(traffic, *tally);
  }
}

// Gives the number of steps that are lost.
int64_t restore_backups(const std::vector<std::shared_ptr<Resident>>& residents) {
  int64_t steps = 0;
  for (const auto& resident : residents) {
    if (!resident->is_stale) continue;
    std::copy_n(resident->backup.content.get(), resident->bytes, resident->host.get());
    steps = std::max(steps, resident->backup.steps_behind);
    mark_filled(*resident);
  }
  return steps;
}

}  // namespace

void count(const vulkan::Traffic& traffic, report::Tally& tally) {
  tally.recordings += traffic.recordings;
  tally.dispatches += traffic.dispatches;
  tally.submits += traffic.submits;
  tally.bytes_to_gpu += traffic.bytes_to_gpu;
  tally.bytes_from_gpu += traffic.bytes_from_gpu;
}

Residency& Residency::shared() {
  static auto* const instance = new Residency;  // Never destroyed: a step may be running at exit.
  return *instance;
}

std::shared_ptr<Resident> Residency::find(const Tensor& tensor) {
  if (tensor.count() == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto found = by_address_.find(tensor.data());
  if (found == by_address_.end()) return nullptr;
  std::shared_ptr<Resident> resident = found->second.lock();
  return resident && tensor.bytes() <= resident->bytes ? resident : nullptr;
}

// A resident does not remove itself, so that any thread can drop a tensor without a lock.
void Residency::add(const std::shared_ptr<Resident>& resident) {
  const std::lock_guard lock(mutex_);
  by_address_[resident->host.get()] = resident;
  if (by_address_.size() < size_to_sweep_at_) return;
  std::erase_if(by_address_, [](const auto& entry) { return entry.second.expired(); });
  size_to_sweep_at_ = 2 * by_address_.size() + 64;
}

void Residency::forget(const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  by_address_.erase(tensor.data());
}

// A flush on another thread either is seen by the second look, or sees the mark and waits for the turn.
bool Residency::may_defer(bool entitled) {
  if (!entitled && !is_deferring_) return false;
  may_have_stale_ = true;
  return entitled || is_deferring_;
}

void Residency::fill(ir::Operands tensors, const std::vector<bool>& marks) {
  if (!may_have_stale_ || vulkan::is_forked()) return;
  Residents stale;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!marks.empty() && !marks[i]) continue;
    if (std::shared_ptr<Resident> resident = find(tensors[i]); resident && resident->is_stale)
      stale.push_back(std::move(resident));
  }
  if (stale.empty()) return;
  const std::lock_guard lock(turn_);
  fill_or_abandon(stale);
}

void Residency::flush() {
  is_deferring_ = false;
  if (!may_have_stale_ || vulkan::is_forked()) return;
  const std::lock_guard lock(turn_);
  fill_or_abandon(all_stale());
  may_have_stale_ = false;
}

Residency::Residents Residency::all_stale() {
  const std::lock_guard lock(mutex_);
  Residents stale;
  for (const auto& [address, weak] : by_address_) {
    if (std::shared_ptr<Resident> resident = weak.lock(); resident && resident->is_stale)
      stale.push_back(std::move(resident));
  }
  return stale;
}

void Residency::fill_or_abandon(const Residents& residents) {
  try {
    download(residents);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw;
    abandon_in_turn(error.what());
  }
}

void Residency::abandon_gpu(const std::string& cause) {
  const std::lock_guard lock(turn_);
  abandon_in_turn(cause);
}

void Residency::abandon_in_turn(const std::string& cause) {
  if (is_abandoned_) return;
  const Residents stale = all_stale();
  int64_t steps = 0;
  try {
    download(stale);
  } catch (const Error&) {
    steps = restore_backups(stale);
  }
  is_abandoned_ = true;
  const std::string loss = steps == 0 ? "The weights are current, and no step was lost"
                                      : text("The weights are back at their last copy on the host: ", steps,
                                             steps == 1 ? " step was lost" : " steps were lost");
  messages::warn(text("the GPU was lost (", cause, "). ", loss, ". The work goes on, on the CPU."));
}

}  // namespace wootz::runtime

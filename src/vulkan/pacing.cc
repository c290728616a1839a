#include "vulkan/pacing.h"

#include <algorithm>
#include <utility>

namespace wootz::vulkan {
namespace {

// The launch of a dispatch and the barrier after it take microseconds, which are worth about this.
constexpr double kDispatchWork = 5e6;

std::vector<double> running_work(const Plan& plan) {
  std::vector<double> sums = {0};
  for (const Dispatch& dispatch : plan.dispatches)
    sums.push_back(sums.back() + dispatch.work + kDispatchWork);
  return sums;
}

}  // namespace

Pacing::Pacing(const Plan& plan, double work_per_second, double submit_seconds)
    : submit_seconds_(submit_seconds),
      work_before_(running_work(plan)),
      last_seconds_(work() / work_per_second),
      expected_seconds_(last_seconds_) {
  cut();
}

// One slow run proves nothing, and a new cut costs new recordings.
bool Pacing::note(double seconds) {
  expected_seconds_ = std::min(seconds, std::exchange(last_seconds_, seconds));
  constexpr double kDrift = 1.5;
  if (expected_seconds_ < kDrift * cut_seconds_ && cut_seconds_ < kDrift * expected_seconds_) return false;
  const std::vector<size_t> old_ends = ends_;
  cut();
  return ends_ != old_ends;
}

void Pacing::cut() {
  cut_seconds_ = expected_seconds_;
  const double most_work = work() * submit_seconds_ / std::max(expected_seconds_, 1e-9);
  const size_t count = work_before_.size() - 1;
  ends_.clear();
  size_t first = 0;
  for (size_t end = 1; end <= count; ++end) {
    if (end < count && work_before_[end + 1] - work_before_[first] <= most_work) continue;
    ends_.push_back(end);
    first = end;
  }
}

}  // namespace wootz::vulkan

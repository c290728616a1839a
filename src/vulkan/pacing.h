#pragma once

#include <vector>

#include "vulkan/plan.h"

namespace wootz::vulkan {

// Cuts a plan into submits. Each costs time, a third of a millisecond on a Mac; but a long one stalls the
// display, and the system's watchdog then resets the device.
class Pacing {
 public:
  static constexpr double kSubmitSeconds = 0.04;

  // `work_per_second` is a guess, which serves until runs have been timed.
  Pacing(const Plan& plan, double work_per_second, double submit_seconds = kSubmitSeconds);

  // The dispatch before which each submit ends.
  const std::vector<size_t>& ends() const { return ends_; }

  double work() const { return work_before_.back(); }
  double expected_seconds() const { return expected_seconds_; }

  // Learns from a run. Gives whether the submits have changed.
  bool note(double seconds);

 private:
  void cut();

  double submit_seconds_;
  std::vector<double> work_before_;  // Each dispatch, and the end.
  double last_seconds_, expected_seconds_;
  double cut_seconds_ = 0;  // What was expected at the last cut.
  std::vector<size_t> ends_;
};

}  // namespace wootz::vulkan

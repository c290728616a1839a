#pragma once

#include <algorithm>

namespace wootz::runtime {

// The time that a computation's trials may take, which its calls earn. Nobody knows how long a run will last,
// so it is a share of what has passed.
class Allowance {
 public:
  // Well short of 5%: a trial cannot stop in the middle of a compilation, and only estimates its runs.
  static constexpr double kShare = 0.03;

  // A trial takes one of the `cpus` from the calls.
  explicit Allowance(int cpus) : cpus_(cpus) {}

  // A call took `seconds`, of which a trial caused `delay`.
  void earn(double seconds, double delay = 0) {
    balance_ += kShare * (seconds - delay);
    delay_ += delay;
  }

  // A trial has ended. It costs its share of the CPUs, or the delay that was seen if that is more.
  void spend(double seconds) {
    balance_ -= std::max(seconds / cpus_, delay_);
    delay_ = 0;
  }

  // For how long the next trial may run.
  double seconds() const { return balance_ * cpus_; }

 private:
  int cpus_;
  double balance_ = 0, delay_ = 0;
};

}  // namespace wootz::runtime

#pragma once

#include <chrono>

#include "base/profile.h"
#include "ir/graph.h"

// Times the CPU's kernels for the profile.
namespace wootz::cpu::profile {

using wootz::profile::Timer;

// Null unless profiling is on.
Timer* timer_for(const ir::Graph& graph, const ir::Node& node, bool is_in_loop);

class Lap {
 public:
  explicit Lap(Timer* timer) : timer_(timer) {
    if (timer_ != nullptr) start_ = std::chrono::steady_clock::now();
  }
  ~Lap() {
    if (timer_ == nullptr) return;
    timer_->add_call(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count());
  }
  Lap(const Lap&) = delete;
  Lap& operator=(const Lap&) = delete;

 private:
  Timer* timer_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace wootz::cpu::profile

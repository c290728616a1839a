#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "ir/graph.h"

// With _WOOTZ_DEBUG=profile, each kernel is timed, and a table goes to stderr at exit.
namespace wootz::cpu::profile {

struct Timer {
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
  std::atomic<int64_t> least = INT64_MAX;  // Of one call, which page faults and neighbours do not spoil.
};

// Null unless profiling is on.
Timer* timer_for(const ir::Graph& graph, const ir::Node& node);

class Lap {
 public:
  explicit Lap(Timer* timer) : timer_(timer) {
    if (timer_ != nullptr) start_ = std::chrono::steady_clock::now();
  }
  ~Lap() {
    if (timer_ == nullptr) return;
    const int64_t nanoseconds = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
    timer_->nanoseconds += nanoseconds;
    timer_->least = std::min(timer_->least.load(), nanoseconds);
    ++timer_->calls;
  }
  Lap(const Lap&) = delete;
  Lap& operator=(const Lap&) = delete;

 private:
  Timer* timer_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace wootz::cpu::profile

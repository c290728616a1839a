#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

// What ran where, and what did not run here, and why.
namespace wootz::runtime::report {

// Each list holds this many entries; later ones are summed under the name "(others)".
inline constexpr size_t kMaxEntries = 1000;

// Where a computation runs, and why.
struct Choice {
  bool is_gpu = false;
  std::string reason;
  std::optional<double> cpu_seconds = std::nullopt, gpu_seconds = std::nullopt;  // Of a call, if timed.
};

struct Tally {
  void explain(const Choice& latest) {
    const std::lock_guard lock(mutex);
    choice = latest;
  }

  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
  std::atomic<int64_t> compilations = 0;
  std::atomic<int64_t> recordings = 0, dispatches = 0, submits = 0, bytes_to_gpu = 0, bytes_from_gpu = 0;

  mutable std::mutex mutex;  // Guards what follows.
  Choice choice;
};

// The counters of a computation, which live as long as the process. Computations that agree in all four
// arguments share them.
Tally& open_tally(const std::string& name, const std::string& device, int64_t ops, int64_t kernels);

// Notes that `count` ops of one graph were left to TensorFlow.
void leave_to_tensorflow(const std::string& op, const std::string& reason, int64_t count = 1);

std::string json();

// Has this process, but not a forked child, write json() to WOOTZ_REPORT at exit, if that is set.
void write_at_exit();

}  // namespace wootz::runtime::report

#pragma once

#include <atomic>
#include <cstdint>
#include <string>

// What ran where, and what did not run here, and why.
namespace wootz::runtime::report {

// Each list holds this many entries; later ones are summed under the name "(others)".
inline constexpr size_t kMaxEntries = 1000;

struct Tally {
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
  std::atomic<int64_t> compilations = 0;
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

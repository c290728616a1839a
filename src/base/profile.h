#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>

// With _WOOTZ_DEBUG=profile, each kernel is timed, and a table goes to stderr at exit.
namespace wootz::profile {

struct Timer {
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
  std::atomic<int64_t> least = INT64_MAX;  // Of one call, which page faults and neighbours do not spoil.

  void add_call(int64_t its_nanoseconds) {
    nanoseconds += its_nanoseconds;
    least = std::min(least.load(), its_nanoseconds);
    ++calls;
  }
};

bool is_on();

// A row of the table. It lives as long as the process.
Timer& timer(const std::string& name);

}  // namespace wootz::profile

#include "base/profile.h"

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "base/profile_capture.h"
#include "base/settings.h"

namespace wootz::profile {
namespace {

struct Timers {
  std::mutex mutex;
  std::map<std::string, Timer> by_name;
};

Timers& timers();

thread_local Capture* capture = nullptr;

void print() {
  const std::lock_guard lock(timers().mutex);
  std::multimap<int64_t, std::pair<std::string, const Timer*>, std::greater<>> rows;
  for (const auto& [name, timer] : timers().by_name) {
    if (timer.calls > 0) rows.emplace(timer.nanoseconds.load(), std::pair{name, &timer});
  }
  std::fputs("  total ms     calls   least us  kernel\n", stderr);
  for (const auto& [nanoseconds, row] : rows) {
    std::fprintf(stderr, "%10.1f %9lld %10.1f  %s\n", static_cast<double>(nanoseconds) / 1e6,
                 static_cast<long long>(row.second->calls), static_cast<double>(row.second->least) / 1e3,
                 row.first.c_str());
  }
}

Timers& timers() {
  static Timers* const instance = [] {
    std::atexit(print);
    return new Timers;
  }();
  return *instance;
}

}  // namespace

Capture::Capture() : outer_(std::exchange(capture, this)) {}

Capture::~Capture() { capture = outer_; }

bool is_on() {
  static const bool enabled = settings::debugging("profile");
  return enabled || capture != nullptr;
}

Timer& timer(const std::string& name) {
  if (capture != nullptr) return capture->timers()[name];
  const std::lock_guard lock(timers().mutex);
  return timers().by_name[name];
}

}  // namespace wootz::profile

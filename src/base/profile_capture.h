#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/profile.h"

namespace wootz::profile {

// Leads the name of a kernel whose time is also part of its loop's.
inline constexpr std::string_view kInLoop = "in a loop, ";

// While it lives, the profile is on for this thread, and has these timers in place of the process's. It must
// outlive the programs that are compiled meanwhile.
class Capture {
 public:
  Capture();
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  std::map<std::string, Timer>& timers() { return timers_; }

 private:
  std::map<std::string, Timer> timers_;
  Capture* outer_;
};

}  // namespace wootz::profile

#include "base/machine.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <string_view>
#include <thread>

#include "base/shape.h"

#if defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sched.h>
#endif

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace wootz {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // Flush to zero, and denormals are zero.
uint64_t float_control() { return __builtin_ia32_stmxcsr(); }
void set_float_control(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;
uint64_t float_control() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_float_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
#error "Wootz runs on x86-64 and AArch64"
#endif

#if defined(__APPLE__)
// A fact about one kind of core, or zeros. Level 0 is the fastest kind.
template <typename T>
T read_of_level(int level, const char* fact) {
  T value{};
  size_t size = sizeof value;
  const std::string name = "hw.perflevel" + std::to_string(level) + '.' + fact;
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0 ? value : T{};
}

// On an M5 Pro the performance cores are the second level, and twice as many as the first.
int allowed_cpus() {
  const auto second = read_of_level<std::array<char, 64>>(1, "name");
  const bool is_second_fast = std::string_view(second.data()) == "Performance";
  return read_of_level<int>(0, "logicalcpu") + (is_second_fast ? read_of_level<int>(1, "logicalcpu") : 0);
}
#else
// The control group's share of CPU time, in CPUs, or 0 if there is no limit.
int quota_cpus() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(divide_up(quota, period)) : 0;
}

int allowed_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return 0;
  const int quota = quota_cpus();
  return quota > 0 ? std::min(quota, CPU_COUNT(&set)) : CPU_COUNT(&set);
}
#endif

}  // namespace

int usable_cpus() {
  const int allowed = allowed_cpus();
  return allowed > 0 ? allowed : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

FlushDenormals::FlushDenormals() : saved_(float_control()) { set_float_control(saved_ | kFlushBits); }

FlushDenormals::~FlushDenormals() { set_float_control(saved_); }

void release_unused_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace wootz

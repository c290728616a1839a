// Rewrites, compiles and runs graphs of thousands of nodes, and of ten times as many. Exits with 1 if
// time or memory outgrows that. Arguments are parts of the names of the families to measure.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>

#include "base/memory.h"
#include "family.h"

namespace wootz::bench {
namespace {

constexpr int kFactor = 10;

// A square would make these 100. Sorting and searching add a third to the time, and nodes that have left the
// cache half again. A vector's room doubles, but not that of all vectors at once.
constexpr double kMostTimeGrowth = 20;
constexpr double kMostMemoryGrowth = 15;

// Of CPU time, for one measurement, which takes ten seconds at most unless it grows too fast.
constexpr rlim_t kMostSeconds = 40;

struct Costs {
  struct Stage {
    const char* name = nullptr;
    double seconds = 0;
  };

  std::array<Stage, 4> stages = {};
  double memory = 0;  // The peak's rise, in the system's units.
};

// The process's own clock would only count ticks, since it has a limit.
double cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss);
}

// Else only the smaller graph would find its nodes there, and run three times as fast for that alone.
void empty_caches() {
  constexpr size_t kBytes = 128 << 20;
  static const std::vector<char> filler(kBytes, 1);
  const volatile char* bytes = filler.data();
  for (size_t i = 0; i < kBytes; i += kAlignment) static_cast<void>(+bytes[i]);
}

Costs measure(const Family& family, int size) {
  Costs costs;
  size_t count = 0;
  const double memory = peak_memory();
  family.measure(size, [&](const char* stage, FunctionRef<void()> work) {
    empty_caches();
    const double start = cpu_seconds();
    work();
    costs.stages.at(count++) = {stage, cpu_seconds() - start};
  });
  costs.memory = peak_memory() - memory;
  return costs;
}

// In a process of its own, for a fresh heap and peak. Gives nothing if that fails, or runs out of time.
std::optional<Costs> measure_apart(const Family& family, int size) {
  static void* const shared =
      mmap(nullptr, sizeof(Costs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    const rlimit limit{kMostSeconds, kMostSeconds};
    setrlimit(RLIMIT_CPU, &limit);
    try {
      *static_cast<Costs*>(shared) = measure(family, size);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) return std::nullopt;
  return *static_cast<Costs*>(shared);
}

// Prints the family's row, and gives whether it passes.
bool judge_once(const Family& family) {
  const std::optional<Costs> small = measure_apart(family, family.size);
  const std::optional<Costs> large = small ? measure_apart(family, kFactor * family.size) : std::nullopt;
  std::printf("%-28s %5d", family.name.c_str(), family.size);
  if (!small || !large) {
    std::printf("  MISSED: it failed, or took more than %d s\n", static_cast<int>(kMostSeconds));
    return false;
  }
  bool passes = large->memory <= kMostMemoryGrowth * small->memory;
  std::printf("  memory x%4.1f", large->memory / small->memory);
  for (size_t i = 0; i < large->stages.size() && large->stages[i].name != nullptr; ++i) {
    const double growth = large->stages[i].seconds / small->stages[i].seconds;
    std::printf("  %s %4.0f ms x%4.1f", large->stages[i].name, large->stages[i].seconds * 1e3, growth);
    passes &= growth <= kMostTimeGrowth;
  }
  std::printf("  %s\n", passes ? "ok" : "MISSED");
  return passes;
}

// A stage of a few milliseconds may be disturbed, but seldom twice.
bool judge(const Family& family) {
  if (judge_once(family)) return true;
  return judge_once(family);
}

int run(const std::vector<std::string>& parts) {
  std::vector<Family> families = rewriting_families();
  std::ranges::move(compiling_families(), std::back_inserter(families));
  std::erase_if(families, [&](const Family& family) {
    const auto is_named = [&](const std::string& part) {
      return family.name.find(part) != std::string::npos;
    };
    return !parts.empty() && std::ranges::none_of(parts, is_named);
  });
  if (families.empty()) {
    std::fprintf(stderr, "no family has such a name\n");
    return 2;
  }
  std::printf("With %d times the size, time may grow %.0f times and memory %.0f. Times are the larger's.\n",
              kFactor, kMostTimeGrowth, kMostMemoryGrowth);
  empty_caches();  // The children inherit its buffer.
  return std::ranges::count_if(families, judge) == std::ssize(families) ? 0 : 1;
}

}  // namespace
}  // namespace wootz::bench

int main(int count, char** arguments) {
  setenv("WOOTZ_THREADS", "1", 1);  // Then nothing spins, and CPU time is work.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return wootz::bench::run({arguments + 1, arguments + count});
}

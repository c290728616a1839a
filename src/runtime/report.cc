#include "runtime/report.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <tuple>

#include "base/messages.h"
#include "base/settings.h"
#include "base/text.h"
#include "runtime/json.h"

namespace wootz::runtime::report {
namespace {

constexpr const char* kOthers = "(others)";

struct Ledger {
  std::mutex mutex;
  std::map<std::tuple<std::string, std::string, int64_t, int64_t>, Tally> programs;
  std::map<std::pair<std::string, std::string>, int64_t> left;
};

Ledger& ledger() {
  static auto* const instance = new Ledger;  // Never destroyed: it is read at exit.
  return *instance;
}

template <typename Map>
auto& bounded_entry(Map& map, const typename Map::key_type& key, const typename Map::key_type& overflow) {
  return map[map.size() < kMaxEntries || map.contains(key) ? key : overflow];
}

std::string json_number(std::optional<double> number) { return number ? text(*number) : "null"; }

std::string json_of_device(const Tally& tally) {
  const std::lock_guard lock(tally.mutex);
  return text(", \"reason\": ", json_string(tally.choice.reason),
              ", \"cpu_seconds\": ", json_number(tally.choice.cpu_seconds),
              ", \"gpu_seconds\": ", json_number(tally.choice.gpu_seconds),
              ", \"dispatches\": ", tally.dispatches.load(), ", \"submits\": ", tally.submits.load(),
              ", \"bytes_to_gpu\": ", tally.bytes_to_gpu.load(),
              ", \"bytes_from_gpu\": ", tally.bytes_from_gpu.load());
}

}  // namespace

Tally& open_tally(const std::string& name, const std::string& device, int64_t ops, int64_t kernels) {
  const std::lock_guard lock(ledger().mutex);
  return bounded_entry(ledger().programs, {name, device, ops, kernels}, {kOthers, device, 0, 0});
}

void leave_to_tensorflow(const std::string& op, const std::string& reason, int64_t count) {
  const std::lock_guard lock(ledger().mutex);
  bounded_entry(ledger().left, {op, reason}, {kOthers, "the report is full"}) += count;
}

std::string json() {
  const std::lock_guard lock(ledger().mutex);
  std::string programs;
  for (const auto& [key, tally] : ledger().programs) {
    const auto& [name, device, ops, kernels] = key;
    programs +=
        text(programs.empty() ? "" : ",", "\n  {\"name\": ", json_string(name),
             ", \"device\": ", json_string(device), ", \"calls\": ", tally.calls.load(), ", \"ops\": ", ops,
             ", \"kernels\": ", kernels, ", \"compilations\": ", tally.compilations.load(),
             ", \"seconds\": ", static_cast<double>(tally.nanoseconds) * 1e-9, json_of_device(tally), "}");
  }
  std::string left;
  for (const auto& [key, count] : ledger().left) {
    left += text(left.empty() ? "" : ",", "\n  {\"op\": ", json_string(key.first),
                 ", \"reason\": ", json_string(key.second), ", \"count\": ", count, "}");
  }
  return text("{\"programs\": [", programs, "],\n \"left_to_tensorflow\": [", left, "]}\n");
}

void write_at_exit() {
  struct Writer {
    ~Writer() {
      if (path.empty() || getpid() != owner) return;
      if (!(std::ofstream(path) << json() << std::flush)) {
        messages::hold(false);
        messages::warn(text("cannot write the report to ", path.string(), ": ", std::strerror(errno)));
      }
    }
    std::filesystem::path path;  // Absolute, since the script may change its directory.
    pid_t owner = getpid();
  };
  std::error_code ignored;
  static const Writer writer{std::filesystem::absolute(settings::report_path(), ignored)};
}

}  // namespace wootz::runtime::report

#include "base/free_memory.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "base/error.h"

#if defined(__APPLE__)
#include <mach/mach.h>
#endif

namespace wootz {
namespace {

constexpr int64_t kUnknown = std::numeric_limits<int64_t>::max() / 2;

}  // namespace

#if defined(__APPLE__)
int64_t free_memory() {
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages;
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) !=
      KERN_SUCCESS)
    return kUnknown;
  return (int64_t{pages.free_count} + pages.inactive_count + pages.purgeable_count) *
         static_cast<int64_t>(vm_kernel_page_size);
}
#else
namespace {

// The number after the word `label`, in a file of such lines.
std::optional<int64_t> field(const std::string& path, const std::string& label) {
  std::ifstream file(path);
  int64_t value = 0;
  for (std::string word; file >> word;) {
    if (word == label && file >> value) return value;
  }
  return std::nullopt;
}

// A control group's usage includes cached files, which it can drop.
int64_t room_in_group(const std::string& folder, const char* limit_file, const char* usage_file,
                      const char* cache_label) {
  int64_t limit = 0;
  int64_t usage = 0;
  if (!(std::ifstream(folder + limit_file) >> limit) || !(std::ifstream(folder + usage_file) >> usage))
    return kUnknown;
  const int64_t cached = field(folder + "memory.stat", cache_label).value_or(0);
  return std::max<int64_t>(std::min(limit, kUnknown) - usage + cached, 0);
}

}  // namespace

int64_t free_memory() {
  const std::optional<int64_t> kibibytes = field("/proc/meminfo", "MemAvailable:");
  return std::min({kibibytes ? *kibibytes << 10 : kUnknown,
                   room_in_group("/sys/fs/cgroup/", "memory.max", "memory.current", "inactive_file"),
                   room_in_group("/sys/fs/cgroup/memory/", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                 "total_inactive_file")});
}
#endif

void require_free_memory(int64_t bytes) {
  constexpr int64_t kMany = int64_t{256} << 20;  // For fewer, asking is not worth its time.
  if (bytes < kMany) return;
  if (const int64_t free = free_memory(); bytes > free)
    fail(ErrorCode::kOutOfMemory, "out of memory: ", bytes, " bytes are needed, and ", free, " are free");
}

}  // namespace wootz

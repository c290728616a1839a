#include "base/settings.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/machine.h"
#include "base/messages.h"
#include "base/text.h"

namespace wootz::settings {
namespace {

std::atomic<int> suggested_threads = 0;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string keyword(const char* name) {
  std::string value = variable(name);
  std::erase_if(value, [](unsigned char c) { return std::isspace(c) != 0; });
  for (char& c : value) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return value;
}

void ignore(const char* name, const std::string& expected) {
  messages::warn(text(name, "=", variable(name), " is ignored: it should be ", expected, "."));
}

}  // namespace

bool enabled() {
  const std::string value = keyword("WOOTZ");
  if (!value.empty() && value != "on" && value != "off") ignore("WOOTZ", "on or off");
  return value != "off";
}

Device device() {
  const std::string value = keyword("WOOTZ_DEVICE");
  if (value == "cpu") return Device::kCpu;
  if (value == "gpu") return Device::kGpu;
  if (!value.empty() && value != "auto") ignore("WOOTZ_DEVICE", "auto, cpu or gpu");
  return Device::kAuto;
}

int thread_count() {
  if (const std::string value = keyword("WOOTZ_THREADS"); !value.empty()) {
    int count = 0;
    const char* last = value.data() + value.size();
    if (std::from_chars(value.data(), last, count).ptr == last && 1 <= count && count <= kMaxThreads) {
      return count;
    }
    ignore("WOOTZ_THREADS", text("a whole number from 1 to ", kMaxThreads));
  }
  const int suggested = suggested_threads;
  return std::min(suggested > 0 ? suggested : usable_cpus(), kMaxThreads);
}

void suggest_thread_count(int count) { suggested_threads = count; }

std::string report_path() { return variable("WOOTZ_REPORT"); }

bool debugging(const char* topic) { return variable("_WOOTZ_DEBUG").find(topic) != std::string::npos; }

}  // namespace wootz::settings

#pragma once

#include <string>

// The environment's settings. A value that makes no sense gets a warning and the default.
namespace wootz::settings {

inline constexpr int kMaxThreads = 1024;

// WOOTZ.
bool enabled();

// WOOTZ_DEVICE.
enum class Device { kAuto, kCpu, kGpu };
Device device();

// WOOTZ_THREADS, else the host's suggestion, else the CPUs that the process may use.
int thread_count();

// The host framework's own thread setting. It counts only before the first program is compiled.
void suggest_thread_count(int count);

// WOOTZ_REPORT, or empty.
std::string report_path();

// Whether _WOOTZ_DEBUG, a switch for Wootz's own developers, names `topic`.
bool debugging(const char* topic);

}  // namespace wootz::settings

// The library in tensorflow-plugins. If anything there fails to load, or reports an error, `import
// tensorflow` fails. So this one needs only the C library, always succeeds, and loads the engine if it can.

#include <dlfcn.h>
#include <strings.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tensorflow/binding/abi.h"

namespace {

using namespace wootz::tensorflow;

// TensorFlow loads plugins one at a time.
int calls = 0;
bool warned = false;

// An optimizer for a device type that no node has never runs. Each needs a type of its own, also among copies
// of this library. TensorFlow copies the name before the next call.
void register_nothing(TP_OptimizerRegistrationParams& registration) {
  static std::array<char, 64> device_type;
  std::snprintf(device_type.data(), device_type.size(), "WOOTZ_UNUSED_%p_%d", static_cast<void*>(&calls),
                ++calls);
  registration.device_type = device_type.data();
  registration.optimizer->optimize_func = [](void*, const TF_Buffer*, const TF_GrapplerItem*, TF_Buffer*,
                                             TF_Status*) {};
}

void warn(const char* cause) {
  const char* setting = std::getenv("WOOTZ");
  const char* level = std::getenv("TF_CPP_MIN_LOG_LEVEL");
  if (setting != nullptr && strcasecmp(setting, "off") == 0) return;
  if ((level != nullptr && std::strtol(level, nullptr, 10) >= 2) || std::exchange(warned, true)) return;
  std::fprintf(stderr, "Wootz: its library does not load (%s). TensorFlow runs as it does without Wootz.\n",
               cause != nullptr ? cause : "it was not found");
}

// The engine is in the package `wootz`, beside this library's folder.
void* open_engine() {
  Dl_info self;
  if (dladdr(&calls, &self) == 0) return nullptr;
  const char* slash = std::strrchr(self.dli_fname, '/');
  const auto folder_length = static_cast<int>(slash != nullptr ? slash + 1 - self.dli_fname : 0);
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s../wootz/%s", folder_length, self.dli_fname, WOOTZ_LIBRARY);
  return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void TF_InitGraph(TP_OptimizerRegistrationParams* registration,
                                                            TF_Status* /*status*/) {
  register_nothing(*registration);
  void* engine = open_engine();
  void* init = engine != nullptr ? dlsym(engine, "wootz_private_init_graph") : nullptr;
  if (init == nullptr) return warn(dlerror());
  reinterpret_cast<void (*)(TP_OptimizerRegistrationParams*)>(init)(registration);
}

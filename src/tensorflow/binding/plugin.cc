#include "tensorflow/binding/plugin.h"

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/messages.h"
#include "base/settings.h"
#include "runtime/report.h"
#include "tensorflow/binding/c_api.h"
#include "tensorflow/binding/grappler.h"
#include "tensorflow/binding/libraries.h"
#include "tensorflow/binding/ops.h"

namespace wootz::tensorflow {
namespace {

std::atomic<PluginState> state = PluginState::kNotLoaded;

void turn_on(TP_OptimizerRegistrationParams& registration) {
  if (registration.major_version != kGrapplerMajorVersion) {
    fail(ErrorCode::kUnsupported, "this TensorFlow has version ", registration.major_version,
         " of the graph optimizer interface");
  }
  load_c_api();
  if (const std::optional<std::filesystem::path> rival = find_rival_optimizer()) {
    fail(ErrorCode::kUnsupported, "TensorFlow allows one graph optimizer for the CPU, and ", rival->string(),
         " is one");
  }
  register_ops();
  note_intra_op_threads(0);
  describe_optimizer(*registration.optimizer);
  registration.device_type = "CPU";
}

}  // namespace

PluginState plugin_state() { return state; }

void start_plugin(TP_OptimizerRegistrationParams& registration) {
  PluginState expected = PluginState::kNotLoaded;
  if (!state.compare_exchange_strong(expected, PluginState::kSteppedAside) || is_on_elsewhere()) return;
  runtime::report::write_at_exit();
  if (!settings::enabled()) return;
  try {
    turn_on(registration);
    state = PluginState::kOn;
  } catch (const std::exception& error) {
    messages::warn(text(error.what(), ". TensorFlow runs as it does without Wootz."));
  }
}

void note_intra_op_threads(int count) {
  // TensorFlow too turns to this variable when its configuration names no number.
  if (const char* variable = std::getenv("TF_NUM_INTRAOP_THREADS"); count <= 0 && variable != nullptr) {
    std::from_chars(variable, variable + std::strlen(variable), count);
  }
  settings::suggest_thread_count(count);
}

}  // namespace wootz::tensorflow

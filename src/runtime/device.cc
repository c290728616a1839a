#include "runtime/device.h"

#include "base/messages.h"
#include "cpu/backend.h"
#include "vulkan/adapter.h"

namespace wootz::runtime {

std::atomic<bool> is_gpu_hidden = false, is_choice_by_rule = false, has_warned_of_memory = false;

const ir::Backend& cpu_backend() {
  static const auto* const backend = new cpu::Backend;  // Never destroyed: a step may be running at exit.
  return *backend;
}

void announce(bool is_on_gpu) {
  static std::atomic<bool> is_said = false;
  if (is_said.exchange(true)) return;
  messages::inform(text("Wootz is on, using ", is_on_gpu ? gpu_description() : cpu_backend().description(),
                        ". WOOTZ=off turns it off."));
}

std::string gpu_description() { return text("the GPU (", vulkan::Adapter::shared().name, ")"); }

}  // namespace wootz::runtime

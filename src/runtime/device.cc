#include "runtime/device.h"

#include "base/error.h"
#include "base/messages.h"
#include "base/settings.h"
#include "cpu/backend.h"

namespace wootz::runtime {

const ir::Backend& choose_backend() {
  if (settings::device() == settings::Device::kGpu) {
    fail(ErrorCode::kUnsupported, "WOOTZ_DEVICE=gpu, but this Wootz has no GPU back end; use auto or cpu");
  }
  static const ir::Backend* const backend = [] {
    const auto* chosen = new cpu::Backend;  // Never destroyed: a step may be running at exit.
    messages::inform(text("Wootz is on, using ", chosen->description(), ". WOOTZ=off turns it off."));
    return chosen;
  }();
  return *backend;
}

}  // namespace wootz::runtime

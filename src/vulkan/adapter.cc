#include "vulkan/adapter.h"

#include <unistd.h>

#include "vulkan/options.h"
#include "vulkan/search.h"

namespace wootz::vulkan {

const Adapter& Adapter::shared() {
  if (const std::string reason = why_no_adapter(true); !reason.empty()) fail(ErrorCode::kUnsupported, reason);
  return *shared_search().best;
}

bool Adapter::is_unified() const {
  if (import_alignment == 0) return false;
  return limits.is_software ? options().unified : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

std::string why_no_adapter(bool accepts_software) {
  if (options().absent) return "Vulkan is not installed";
  if (is_forked()) return "a forked process cannot use its parent's GPU";
  if (!accepts_software && !may_have_hardware()) return "this system has no GPU";
  const Search& found = shared_search();
  if (found.best && (accepts_software || options().hardware || !found.best->limits.is_software)) return "";
  return found.rejections.empty() ? "Vulkan has only a software device" : found.rejections;
}

bool may_have_hardware() {
#if defined(__linux__)
  static const bool has_device_file =
      access("/dev/dri", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  return has_device_file || options().hardware;
#else
  return true;
#endif
}

}  // namespace wootz::vulkan

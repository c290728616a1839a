#define VOLK_IMPLEMENTATION
#include "vulkan/api.h"

#include <algorithm>

namespace wootz::vulkan {

void check(VkResult result, const std::string& action) {
  if (result >= VK_SUCCESS) return;
  const std::string message = text("the driver failed to ", action, ", with Vulkan's error ", int{result});
  switch (result) {
    case VK_ERROR_DEVICE_LOST: throw DeviceLost(message);
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_OUT_OF_POOL_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS: fail(ErrorCode::kOutOfMemory, message);
    default: fail(ErrorCode::kUnsupported, message);
  }
}

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(
      extensions, [&](const VkExtensionProperties& extension) { return extension.extensionName == name; });
}

}  // namespace wootz::vulkan

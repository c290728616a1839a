#include "vulkan/connection.h"

#include "vulkan/float_mode.h"

namespace wootz::vulkan {

Connection::Connection(const Adapter& adapter) : adapter_(adapter) {
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = adapter.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkPhysicalDeviceFeatures features = {.shaderStorageBufferArrayDynamicIndexing = VK_TRUE,
                                             .shaderInt64 = VK_TRUE};
  const VkPhysicalDeviceShaderFloat16Int8Features narrow = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
      .shaderFloat16 = adapter.limits.has_halves ? VK_TRUE : VK_FALSE};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &narrow,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = length_of(adapter.extensions),
                                   .ppEnabledExtensionNames = adapter.extensions.data(),
                                   .pEnabledFeatures = &features};
  const DefaultFloatMode mode;  // The driver's threads inherit it, and some of them compile.
  check(vkCreateDevice(adapter.handle, &info, nullptr, &handle_), "open " + adapter.name);
}

}  // namespace wootz::vulkan

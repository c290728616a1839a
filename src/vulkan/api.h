#pragma once

#include <volk.h>

#include <vector>

#include "base/error.h"

// Vulkan's C interface, and its results as exceptions.
namespace wootz::vulkan {

// The device has failed or hangs. Work that was under way is void, and no more should be started.
class DeviceLost : public Error {
 public:
  explicit DeviceLost(const std::string& cause) : Error(ErrorCode::kUnsupported, cause) {}
};

// Throws DeviceLost, kOutOfMemory, or else kUnsupported, if `result` is an error. `action` ends the sentence
// "the driver failed to ...".
void check(VkResult result, const std::string& action);

// The list that a function gives in two calls: one for its length, and one for its items.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> enumerate(Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

template <typename Container>
uint32_t length_of(const Container& container) {
  return static_cast<uint32_t>(container.size());
}

}  // namespace wootz::vulkan

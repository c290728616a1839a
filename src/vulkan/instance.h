#pragma once

#include "vulkan/api.h"

// Finds Vulkan at run time: Wootz links to none of it.
namespace wootz::vulkan {

// An instance that has a device, from the first library that can make one. It loads Vulkan's functions, so it
// is for a process to call once. Throws kUnsupported.
VkInstance create_instance();

// Throws kInternal if the validation layer has objected since the last call.
void raise_objections();

}  // namespace wootz::vulkan

#pragma once

#include <filesystem>

// TensorFlow puts its own LLVM among the process's global symbols. Mesa's drivers would bind to that in place
// of theirs, and its software driver then crashes at the first shader.
namespace wootz::vulkan {

// Loads those drivers so that they keep to their own libraries, before Vulkan's loader at `library` can.
void isolate_drivers(const std::filesystem::path& library);

// False if they need that and cannot have it.
bool can_isolate_drivers();

}  // namespace wootz::vulkan

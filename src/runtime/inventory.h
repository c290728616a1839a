#pragma once

#include <string>

// What the engine finds on this machine, as JSON objects for `wootz doctor`.
namespace wootz::runtime::inventory {

// Loads the CBLAS, but no driver. It reads every setting, so that a bad one gets its warning.
std::string cpu();

// Starts Vulkan, whatever WOOTZ_DEVICE says.
std::string gpus();

}  // namespace wootz::runtime::inventory

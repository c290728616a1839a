#pragma once

#include <cstdint>

// The numbers that the chains' shader shares with its planner.
namespace wootz::vulkan::codes {
using uint = uint32_t;  // NOLINT(readability-identifier-naming)
#include "vulkan/shaders/chain_codes.h"
}  // namespace wootz::vulkan::codes

#pragma once

#include <algorithm>
#include <bit>

#include "vulkan/site.h"

// What the kernels that follow rows and ids have in common.
namespace wootz::vulkan {

// The invocations in one of their workgroups.
inline constexpr int64_t kRowGroup = 256;

// The least power of two that is at least `count`, or else `most`.
inline int64_t power_of_two_for(int64_t count, int64_t most) {
  return std::min(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count))), most);
}

}  // namespace wootz::vulkan

#pragma once

#include "vulkan/site.h"

namespace wootz::vulkan {

// For a large kWindow that reads across the grain. Says whether the node is one.
bool plan_transposition(const Site& site);

}  // namespace wootz::vulkan

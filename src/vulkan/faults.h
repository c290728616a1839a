#pragma once

#include "vulkan/device.h"

// Brings about the faults that `Options` asks for.
namespace wootz::vulkan {

// Before a run.
void inject_failure(Device& device);

// After it.
void inject_corruption(const Lease& results, std::span<const Copy> downloads);

}  // namespace wootz::vulkan

#pragma once

#include "vulkan/chain.h"

// The simplest chains.
namespace wootz::vulkan {

Chain copying(const View& source, const View& target, int64_t count);
Chain reducing(ir::Function function, const View& source, const Shape& outer_length_inner, Extent target);

}  // namespace wootz::vulkan

#pragma once

#include "ir/ops/custom.h"

namespace wootz::vulkan {

// Takes the shader of a custom op with so many inputs and outputs. Throws unless its interface is the one of
// docs/custom-ops.md. The code inside its functions is the driver's to judge.
ir::CustomShader read_custom_shader(std::vector<uint32_t> words, size_t inputs, size_t outputs);

}  // namespace wootz::vulkan

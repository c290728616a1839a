#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace wootz::vulkan {

// The SPIR-V of shaders/NAME.comp.
struct Shader {
  const char* name;
  const uint32_t* words;
  const size_t& bytes;
};

// All of them. The build writes this function: see cmake/Shaders.cmake.
std::span<const Shader> shaders();

}  // namespace wootz::vulkan

#pragma once

#include <string>

#include "vulkan/api.h"
#include "vulkan/plan.h"

namespace wootz::vulkan {

// The physical device that the process uses, and what is known of it before it is opened.
struct Adapter {
  // The best that has all that the shaders need; a software device comes last. The first call looks for it.
  // Throws kUnsupported, with the reason, if there is none.
  static const Adapter& shared();

  // Whether its memory is the host's, so that the two can share buffers.
  bool is_unified() const;

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  std::string name;
  std::string driver;  // It changes with the device, and with the driver's version.
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  Limits limits;
  uint32_t queue_family = 0;
  std::vector<const char*> extensions;  // Those to enable.
  bool has_budget = false;
  int64_t import_alignment = 0;  // 0 if it cannot import host memory.
  int64_t largest_block = 0;
  double tick_nanoseconds = 0;  // 0 if it has no timestamps.
};

// Why there is no adapter to use, or nothing if there is one. Looks for it, if that has not been done.
std::string why_no_adapter(bool accepts_software);

// False if the system has no GPU at all. It costs next to nothing, and loads no driver.
bool may_have_hardware();

// Whether this process is a fork of the one that started Vulkan, and so must call none of it.
bool is_forked();

}  // namespace wootz::vulkan

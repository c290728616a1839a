#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vulkan/adapter.h"

// Looks through Vulkan's devices for those that have all that the shaders need.
namespace wootz::vulkan {

// A device that Vulkan lists, usable or not.
struct Candidate {
  std::string name;
  std::string driver;     // For people, such as "MoltenVK 1.4.2, Vulkan 1.4".
  std::string rejection;  // Why it will not do, if so.
  bool is_software = false;
};

struct Search {
  std::string library;  // The file of Vulkan's that was loaded last, if any.
  std::vector<Candidate> candidates;
  std::optional<Adapter> best;
  std::string rejections;  // Those of the candidates, or else why there are none.
};

// Throws kUnsupported for a driver that would take the shaders, and compute other values.
void check_driver(VkDriverId driver, uint32_t version);

// The process's. The first call starts Vulkan.
const Search& shared_search();

}  // namespace wootz::vulkan

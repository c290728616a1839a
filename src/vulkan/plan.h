#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/backend.h"
#include "ir/precision.h"

namespace wootz::ir {
struct CustomShader;
}

// A fixed graph as a list of dispatches. It is plain data: making it calls nothing of Vulkan's.
namespace wootz::vulkan {

// What kernels need to know of a device.
struct Limits {
  int64_t shared_bytes = 32 << 10;  // Of a workgroup.
  int64_t invocations = 256;        // In a workgroup.
  int64_t window_bytes = 1 << 27;   // The largest range of one binding.
  int64_t cores = 16;               // About so many workgroups run side by side.
  bool is_software = false;
  int64_t binding_alignment = 256;  // Of the offset at which a buffer is bound.
  bool has_halves = false;          // Shaders can compute in float16.
};

// Bytes of one of the areas that a run binds.
struct Extent {
  enum class Area { kInput, kConstants, kResults, kWorkspace };

  Area area = Area::kWorkspace;
  int64_t input = 0;  // Its number: each input is an area of its own.
  int64_t offset = 0, bytes = 0;

  int64_t end() const { return offset + bytes; }
  bool shares_area(const Extent& other) const { return area == other.area && input == other.input; }
  bool overlaps(const Extent& other) const {
    return shares_area(other) && offset < other.end() && other.offset < end();
  }
  Extent slice(int64_t first_byte, int64_t count) const { return {area, input, offset + first_byte, count}; }
  Extent from(int64_t first_byte) const { return slice(first_byte, bytes - first_byte); }
  bool operator==(const Extent&) const = default;
};

// Every shader has the same bindings: see shaders/common.glsl.
inline constexpr int kWindows = 16;
inline constexpr int kParameterWords = 32;

// A window starts at a multiple of kAreaAlignment within its area, and may reach to the next multiple of
// kQuadBytes past the area's end.
inline constexpr int64_t kAreaAlignment = 256;
inline constexpr int64_t kQuadBytes = 16;

// Each waits for the one before.
struct Dispatch {
  std::string shader;                // The name of a file in shaders/, without its suffix.
  std::vector<uint32_t> constants;   // Specialisation constants, by id.
  std::vector<uint32_t> parameters;  // Push constants.
  std::vector<Extent> windows;
  uint32_t groups = 0;
  double work = 0;  // Flops, or what its memory traffic is worth in them.
  std::string label;

  // A shader of the user's, which `shader` then only names. Each of the windows is a binding of its own.
  const ir::CustomShader* custom = nullptr;
};

struct Plan {
  std::vector<Dispatch> dispatches;
  std::vector<uint32_t> table;       // The chains' programs.
  std::vector<std::byte> constants;  // The content of that area.
  std::vector<Extent> results;       // The memory plan's.
  int64_t result_bytes = 0, workspace_bytes = 0;
  std::vector<std::string> half_layers;  // Those with products in float16, as they come.
};

// Throws kUnsupported, with the reason, for a graph that is past the device's or the kernels' limits.
Plan make_plan(const ir::Graph& graph, const ir::MemoryPlan& memory, const Limits& limits,
               const ir::Precision& precision = {});

}  // namespace wootz::vulkan

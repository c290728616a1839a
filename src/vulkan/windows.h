#pragma once

#include <optional>
#include <vector>

#include "vulkan/plan.h"

namespace wootz::vulkan {

inline constexpr int kOffsetBits = 28;  // Of a Ref.

// The ranges that one dispatch binds. Neighbours in an area share one, so a dispatch can reach many tensors.
class Windows {
 public:
  // Gives nothing if they need more than kWindows. Throws kUnsupported if one is too large for any.
  static std::optional<Windows> over(std::vector<Extent> extents, const Limits& limits);

  // The shaders' Ref to one of those extents.
  uint32_t ref(Extent extent) const;

  const std::vector<Extent>& list() const { return windows_; }

 private:
  std::vector<Extent> windows_;
};

}  // namespace wootz::vulkan

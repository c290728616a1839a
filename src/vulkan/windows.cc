#include "vulkan/windows.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace wootz::vulkan {
namespace {

bool can_refer(const Extent& window, const Extent& extent) {
  return window.shares_area(extent) && window.offset <= extent.offset &&
         extent.offset - window.offset < int64_t{1} << kOffsetBits;
}

}  // namespace

std::optional<Windows> Windows::over(std::vector<Extent> extents, const Limits& limits) {
  // Shaders count bytes and words in 31 bits.
  const int64_t most_bytes = std::min<int64_t>(limits.window_bytes, INT32_MAX);
  std::ranges::sort(extents, {}, [](const Extent& extent) {
    return std::tuple{extent.area, extent.input, extent.offset};
  });
  Windows windows;
  std::vector<Extent>& list = windows.windows_;
  for (const Extent& extent : extents) {
    if (extent.bytes == 0) continue;
    const int64_t end = round_up(extent.end(), kQuadBytes);
    if (list.empty() || !can_refer(list.back(), extent) || end - list.back().offset > most_bytes)
      list.push_back({extent.area, extent.input, extent.offset / kAreaAlignment * kAreaAlignment});
    list.back().bytes = std::max(list.back().bytes, end - list.back().offset);
    if (list.back().bytes > most_bytes) {
      fail(ErrorCode::kUnsupported, "a tensor has ", extent.bytes,
           " bytes, and a kernel on this GPU can reach ", most_bytes);
    }
  }
  return list.size() <= kWindows ? std::optional(std::move(windows)) : std::nullopt;
}

uint32_t Windows::ref(Extent extent) const {
  if (extent.bytes == 0) return 0;
  const auto found = std::ranges::find_if(windows_, [&](const Extent& window) {
    return can_refer(window, extent) && extent.end() <= window.end();
  });
  if (found == windows_.end()) fail(ErrorCode::kInternal, "no window holds a kernel's tensor");
  return static_cast<uint32_t>((found - windows_.begin()) << kOffsetBits | (extent.offset - found->offset));
}

}  // namespace wootz::vulkan

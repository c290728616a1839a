#include "vulkan/kernels/transposition.h"

#include <algorithm>

namespace wootz::vulkan {

bool plan_transposition(const Site& site) {
  constexpr int64_t kInvocations = 128;
  constexpr int64_t kSide = 32;
  constexpr int64_t kMostAxes = 8;
  // A smaller one does better as a chain, in a dispatch with others.
  constexpr int64_t kLeastCount = 64 << 10;
  const ir::Window window = ir::Window::of(site.attributes()).collapsed();
  const int64_t columns = window.shape.rank() - 1;
  const int64_t rows = std::ranges::find(window.strides, 1) - window.strides.begin();
  if (size_of(site.dtype(0)) != 4 || window.shape.count() < kLeastCount || window.shape.rank() > kMostAxes ||
      rows >= columns || std::abs(window.strides[columns]) <= 1 ||
      std::min(window.shape[rows], window.shape[columns]) < kSide / 2) {
    return false;
  }

  const Dims result_strides = row_major_strides(window.shape);
  Launch launch{.shader = "transposition",
                .constants = {kInvocations, kSide},
                .parameters = {Writes{site.result()}, Reads{site.operand(0)}, window.offset},
                .groups = 1};
  const auto add_axis = [&](int64_t axis, int64_t in_group) {
    launch.parameters.insert(launch.parameters.end(),
                             {window.shape[axis], window.strides[axis], result_strides[axis]});
    launch.groups *= divide_up(window.shape[axis], in_group);
  };
  add_axis(rows, kSide);
  add_axis(columns, kSide);
  for (int64_t axis = columns - 1; axis >= 0; --axis) {
    if (axis != rows) add_axis(axis, 1);
  }
  site.launch(launch);
  return true;
}

}  // namespace wootz::vulkan

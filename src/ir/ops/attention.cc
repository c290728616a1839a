#include "ir/ops/attention.h"

#include <numeric>

#include "ir/ops/fused.h"

namespace wootz::ir {

std::optional<Stack> Stack::of(const Window& window, const Shape& shape) {
  Window rest = window.collapsed();
  // Takes `size` elements' worth off the last axis, and gives their stride.
  const auto peel = [&](int64_t size) -> std::optional<int64_t> {
    if (size == 1) return 1;
    if (rest.shape.back() % size != 0) return std::nullopt;
    const int64_t stride = rest.strides.back();
    rest.shape.back() /= size;
    rest.strides.back() *= size;
    rest = rest.collapsed();
    return stride;
  };
  const std::optional<int64_t> column_stride = peel(shape[2]);
  const std::optional<int64_t> row_stride = peel(shape[1]);
  if (!column_stride || !row_stride || (column_stride != 1 && row_stride != 1)) return std::nullopt;
  return Stack{rest, shape[1], shape[2], *row_stride, *column_stride};
}

std::optional<Stack> placement(const Window& window, const Shape& shape) {
  const Window flat = window.collapsed();
  Dims axes(flat.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater{}, [&](int64_t axis) { return flat.strides[axis]; });
  const Dims targets = row_major_strides(flat.shape);
  Window inverse;
  Dims sources;
  for (const int64_t axis : axes) {
    inverse.shape.push_back(flat.shape[axis]);
    inverse.strides.push_back(targets[axis]);
    sources.push_back(flat.strides[axis]);
  }
  if (flat.shape.count() != shape.count() || sources != row_major_strides(inverse.shape)) return std::nullopt;
  return Stack::of(inverse, shape);
}

// As for a fused chain, all follows from the body.
const Op kAttention = {
    .name = "attention",
    .dtypes = [](const Call& call) { return kFused.dtypes(call); },
    .shapes = [](const Call& call) { return kFused.shapes(call); },
    .reference = [](const Attributes& attributes, Operands operands,
                    Results results) { kFused.reference(attributes, operands, results); },
};

}  // namespace wootz::ir

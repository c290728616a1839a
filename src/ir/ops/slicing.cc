#include "ir/ops/slicing.h"

#include <bit>

#include "base/error.h"
#include "ir/ops/layout.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

Values lower_slice(Builder& builder, const Call& call) {
  Window window = Window::whole(call.shape(0));
  const Shape from = window.shape;
  const Dims begin = builder.evaluate_vector(call[1]);
  const Dims sizes = builder.evaluate_vector(call[2]);
  const auto require_fit = [&](bool fits) {
    require(fits, "the slice at ", begin, " of size ", sizes, " does not fit in ", from);
  };
  require_fit(begin.rank() == from.rank() && sizes.rank() == from.rank());
  for (int64_t axis = 0; axis < from.rank(); ++axis) {
    require_fit(0 <= begin[axis] && begin[axis] <= from[axis]);
    const int64_t rest = from[axis] - begin[axis];
    window.shape[axis] = sizes[axis] == -1 ? rest : sizes[axis];
    require_fit(0 <= window.shape[axis] && window.shape[axis] <= rest);
    window.offset += begin[axis] * window.strides[axis];
  }
  return {read_window(builder, call[0], window)};
}

struct Span {
  int64_t first;
  int64_t count;
};

// Python's `begin:end:step` on an axis of `size`.
Span resolve_range(std::optional<int64_t> begin, std::optional<int64_t> end, int64_t step, int64_t size) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = step > 0 ? size : size - 1;
  const auto clip = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const int64_t first = begin ? clip(*begin) : (step > 0 ? lowest : highest);
  const int64_t last = end ? clip(*end) : (step > 0 ? highest : lowest);
  const int64_t distance = step > 0 ? last - first : first - last;
  return {first, distance > 0 ? divide_up(distance, std::abs(step)) : 0};
}

// The window that the call's last three operands, and its masks, pick from `from`.
Window strided_window(Builder& builder, const Call& call, const Shape& from) {
  constexpr int64_t kMaxEntries = 32;
  const Dims begin = builder.evaluate_vector(call[call.size() - 3]);
  const Dims end = builder.evaluate_vector(call[call.size() - 2]);
  const Dims steps = builder.evaluate_vector(call[call.size() - 1]);
  const int64_t entries = steps.rank();
  require(begin.rank() == entries && end.rank() == entries && entries <= kMaxEntries, "begin ", begin,
          ", end ", end, " and strides ", steps, " must have one length, of at most ", kMaxEntries);
  const auto mask = [&](const char* name) {
    return call.get<uint64_t>(name) & ((uint64_t{1} << entries) - 1);
  };
  const auto has = [&](const char* name, int64_t entry) { return (mask(name) >> entry & 1) != 0; };
  require(std::popcount(mask("ellipsis_mask")) <= 1, "a slice may have only one ellipsis");
  const int64_t named_axes = entries - std::popcount(mask("ellipsis_mask") | mask("new_axis_mask"));
  require(named_axes <= from.rank(), "the slice names ", named_axes, " axes, but the input is ", from);

  const Dims strides = row_major_strides(from);
  Window window;
  int64_t axis = 0;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    window.shape.push_back(size);
    window.strides.push_back(stride);
  };
  const auto keep_axes = [&](int64_t count) {
    for (; count > 0; --count, ++axis) add_axis(from[axis], strides[axis]);
  };
  for (int64_t entry = 0; entry < entries; ++entry) {
    if (has("ellipsis_mask", entry)) {
      keep_axes(from.rank() - named_axes);
      continue;
    }
    if (has("new_axis_mask", entry)) {
      add_axis(1, 0);
      continue;
    }
    const int64_t step = std::clamp(steps[entry], -kMaxCount, kMaxCount);
    require(step != 0, "strides[", entry, "] must be non-zero");
    if (has("shrink_axis_mask", entry)) {
      require(step > 0, "a plain index needs a positive stride, not ", step);
      require(-from[axis] <= begin[entry] && begin[entry] < from[axis], "slice index ", begin[entry],
              " of dimension ", axis, " out of bounds for the input ", from);
      window.offset += normalize_axis(begin[entry], from[axis]) * strides[axis];
    } else {
      const Span span =
          resolve_range(has("begin_mask", entry) ? std::nullopt : std::optional(begin[entry]),
                        has("end_mask", entry) ? std::nullopt : std::optional(end[entry]), step, from[axis]);
      window.offset += span.first * strides[axis];
      add_axis(span.count, span.count > 1 ? step * strides[axis] : 0);
    }
    ++axis;
  }
  keep_axes(from.rank() - axis);
  return window;
}

Values lower_strided_slice(Builder& builder, const Call& call) {
  return {read_window(builder, call[0], strided_window(builder, call, call.shape(0)))};
}

Values lower_strided_unslice(Builder& builder, const Call& call) {
  const Shape shape = builder.evaluate_vector(call[1]);
  shape.count();  // Refuses a shape past the limits before its strides overflow.
  const Window window = strided_window(builder, call, shape);
  require(window.shape == call.shape(0), "the slice of ", shape, " is ", window.shape,
          ", but its content is ", call.shape(0));
  return {embed(builder, call[0], builder.scalar(call.dtype(0), 0), window, shape)};
}

DTypes split_dtypes(const Call& call) {
  constexpr int64_t kMaxParts = 1 << 20;
  const auto parts = call.get<int64_t>("parts");
  require(0 < parts && parts <= kMaxParts, "the number of parts, ", parts, ", is not in [1, 2^20]");
  return DTypes(parts, moves_first_operand<2>(call)[0]);
}

Values lower_split(Builder& builder, const Call& call) {
  const Shape from = call.shape(0);
  const int64_t axis = normalize_axis(builder.evaluate_index(call[2]), from.rank());
  const auto parts = call.get<int64_t>("parts");
  const Dims given = builder.evaluate_vector(call[1]);
  Dims sizes = given.empty() ? Dims(parts, from[axis] / parts) : given;
  const auto require_fit = [&](bool fits) {
    if (fits) return;  // Spelling all the sizes for each of them would take long.
    fail(ErrorCode::kInvalidArgument, "axis ", axis, " of ", from, " does not split into ", parts,
         given.empty() ? " equal parts" : text(" parts of sizes ", given));
  };
  int64_t rest = from[axis];
  for (const int64_t size : sizes) {
    require_fit(-1 <= size && size <= rest);
    rest -= std::max<int64_t>(size, 0);
  }
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) *open = std::exchange(rest, 0);
  require_fit(rest == 0 && sizes.rank() == parts && std::ranges::count(sizes, -1) == 0);

  Window window = Window::whole(from);
  Values results;
  for (const int64_t size : sizes) {
    window.shape[axis] = size;
    results.push_back(read_window(builder, call[0], window));
    window.offset += size * window.strides[axis];
  }
  return results;
}

void slice_gradient(Pullback& node) {
  const Term before = cast(node[1], DType::kInt64);
  const Term after = shape_of(node[0]) - shape_of(node.result()) - before;
  const Term paddings = concatenate({expand_dims(before, 1), expand_dims(after, 1)}, 1);
  node.give(0, call(kPad, {node.cotangent(), node[0].like(0), paddings}));
}

void strided_slice_gradient(Pullback& node) {
  node.give(0, call(kStridedUnslice, {node.cotangent(), shape_of(node[0]), node[1], node[2], node[3]},
                    node.attributes()));
}

void strided_unslice_gradient(Pullback& node) {
  node.give(0, call(kStridedSlice, {node.cotangent(), node[2], node[3], node[4]}, node.attributes()));
}

void split_gradient(Pullback& node) {
  Terms operands;
  for (int i = 0; i < node.result_count(); ++i) operands.push_back(node.cotangent(i));
  operands.push_back(node[2]);
  node.give(0, call(kConcat, operands));
}

}  // namespace

Attributes no_slice_masks() {
  return {{"begin_mask", 0},
          {"end_mask", 0},
          {"ellipsis_mask", 0},
          {"new_axis_mask", 0},
          {"shrink_axis_mask", 0}};
}

const Op kSlice = {.name = "slice",
                   .operands = 3,
                   .static_operands = 2,
                   .dtypes = moves_first_operand<2>,
                   .lower = lower_slice,
                   .gradient = slice_gradient};

const Op kStridedSlice = {
    .name = "strided_slice",
    .operands = 4,
    .static_operands = 3,
    .dtypes = moves_first_operand<3>,
    .lower = lower_strided_slice,
    .gradient = strided_slice_gradient,
};

const Op kStridedUnslice = {
    .name = "strided_unslice",
    .operands = 5,
    .static_operands = 4,
    .dtypes = moves_first_operand<4>,
    .lower = lower_strided_unslice,
    .gradient = strided_unslice_gradient,
};

const Op kSplit = {.name = "split",
                   .operands = 3,
                   .static_operands = 2,
                   .dtypes = split_dtypes,
                   .lower = lower_split,
                   .gradient = split_gradient};

}  // namespace wootz::ir

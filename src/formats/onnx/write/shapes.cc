// Ops that make shapes, and that give a value another shape.

#include "formats/onnx/write/rules.h"
#include "ir/ops/layout.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/training.h"

namespace wootz::formats::onnx::writing {
namespace {

// The size that gives `others` as many elements as `shape` has.
Size quotient(Sizes shape, const Sizes& others) {
  Dims divisors;
  for (const Size size : others) {
    if (size.is_fixed()) {
      divisors.push_back(size.number);
      continue;
    }
    const auto found = std::ranges::find(shape, size);
    if (found == shape.end()) return Size::unknown();
    shape.erase(found);
  }
  Dims factors;
  for (const Size size : shape) factors.push_back(size.is_fixed() ? size.number : 1);
  std::erase_if(shape, [](Size size) { return size.is_fixed(); });
  if (divisors.count() == 0) return Size::unknown();
  if (shape.empty()) return factors.count() / divisors.count();
  return shape.size() == 1 && factors.count() == divisors.count() ? shape[0] : Size::unknown();
}

// A reshape keeps the layout if the axes that it changes lie together, and in order. `sizes` holds `shape`.
std::optional<Value> reshape_in_place(const Value& x, const Sizes& shape, const Value& sizes) {
  int64_t first = 0, last = x.rank(), new_last = std::ssize(shape);
  while (first + 1 < std::min(last, new_last) && x.size(first) == shape[first]) ++first;
  for (; first + 1 < std::min(last, new_last) && x.size(last - 1) == shape[new_last - 1]; --last) --new_last;
  if (std::ranges::is_sorted(x.order) || shape.empty()) return std::nullopt;
  const int64_t start = x.order[first];
  const int64_t end = start + last - first;
  if (x.order.slice(first, last) != counting(start, end)) return std::nullopt;
  const Sizes& stored = x.content().shape;
  const Values parts = {vector_of(*x.graph, part_of(stored, 0, start)),
                        gather(as_vector(sizes), indices(x, counting(first, new_last)), 0),
                        vector_of(*x.graph, part_of(stored, end, x.rank()))};
  Dims order = x.order;
  for (int64_t& place : order) place += place >= end ? new_last - last : 0;
  return reshape(x.stored(), parts)
      .viewed(order.slice(0, first) + counting(start, start + new_last - first) +
              order.slice(last, x.rank()));
}

Values give_shape(const Call& call) {
  Value x = call[0];
  Sizes shape = entries_of(call[1]);
  for (Size& size : shape) size = size == -1 ? Size::unknown() : size;
  if (std::ranges::count_if(shape, &Size::is_unknown) == 1) {
    Sizes others = shape;
    std::erase_if(others, [](Size size) { return size.is_unknown(); });
    *std::ranges::find_if(shape, &Size::is_unknown) = quotient(x.shape(), others);
  }
  if (shape == x.shape()) return {x};
  Dims long_axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) != 1) long_axes.push_back(x.order[axis]);
  }
  if (const std::optional<Value> y = reshape_in_place(x, shape, call[1])) return {*y};
  if (std::ranges::is_sorted(long_axes)) x = x.stored();
  // ONNX's 0 copies a size, and its -1 takes the rest. With those, most shapes are constants.
  Dims spelled;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_copy = axis < x.rank() && shape[axis] == x.size(axis);
    spelled.push_back(shape[axis].is_fixed() ? shape[axis].number : is_copy ? 0 : -1);
  }
  if (std::ranges::count(spelled, -1) <= 1 && std::ranges::count(shape, Size(0)) == 0)
    return {emit("Reshape", {x, indices(x, spelled)}, shape)};
  const Value sizes = std::ranges::none_of(shape, &Size::is_unknown) ? vector_of(call.graph, shape)
                      : call[1].rank() == 0                          ? unsqueeze(call[1], 0)
                                                                     : call[1];
  return {emit("Reshape", {x, cast(sizes, DType::kInt64)}, shape, {{"allowzero", 1}})};
}

// The new axis lies beside the spatial one, so a sequence that is channels-first becomes such an image.
Values add_axis(const Call& call) {
  const Value& x = call[0];
  const int64_t axis = axis_of(call[1], x.rank() + 1);
  const int64_t place = axis == 0          ? 0
                        : axis == x.rank() ? axis
                        : axis == 1        ? x.order[1]
                                           : x.order[axis - 1] + 1;
  Sizes shape = x.content().shape;
  shape.insert(shape.begin() + place, 1);
  Dims order = x.order;
  for (int64_t& other : order) other += other >= place ? 1 : 0;
  order.insert(order.begin() + axis, place);
  return {emit("Unsqueeze", {x.stored(), indices(x, {place})}, shape).viewed(order)};
}

Values drop_axes(const Call& call) {
  const Value& x = call[0];
  const Dims given = axes_of(call[1], x.rank());
  if (given.empty() && !fixed(x.shape())) refuse("its number of axes depends on a size that is not fixed");
  Dims axes, stored_axes;
  Sizes shape;
  for (const int64_t axis : inverse(x.order)) {
    if (given.empty() ? x.size(axis) == 1 : std::ranges::count(given, axis) > 0) {
      axes.push_back(axis);
      stored_axes.push_back(x.order[axis]);
    } else {
      shape.push_back(x.size(axis));
    }
  }
  if (axes.empty()) return {x};
  return {emit("Squeeze", {x.stored(), indices(x, stored_axes)}, shape).viewed(order_without(x, axes))};
}

Values range(const Call& call) {
  Values bounds;
  for (const Value& bound : call.operands) bounds.push_back(reshape(bound, Sizes{}));
  const bool counts = is_index(call[0].dtype()) && known(bounds[0]) == 0 && known(bounds[2]) == 1;
  return {emit("Range", bounds, {counts ? known(bounds[1]) : Size::unknown()})};
}

Values shape_of_broadcast(const Call& call) {
  const int64_t rank = std::ssize(broadcast(entries_of(call[0]), entries_of(call[1])));
  const auto widened = [&](const Value& shape) {
    return concatenate({indices(shape, Dims(rank - entries_of(shape).size(), 1)), as_vector(shape)}, 0);
  };
  const Value a = widened(call[0]);
  return {cast(select(equal(a, like(a, 1)), widened(call[1]), a), call[0].dtype())};
}

// Summing over an axis of size 1 does nothing, so those may be named or not.
Values axes_of_broadcast(const Call& call) {
  const Sizes whole = broadcast(entries_of(call[0]), entries_of(call[1]));
  Values results;
  for (const Value& operand : call.operands) {
    const Sizes own = entries_of(operand);
    const Sizes shape = Sizes(whole.size() - own.size(), 1) + own;
    Dims axes;
    for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
      if (shape[axis] == 1) {
        axes.push_back(axis);
      } else if (shape[axis] != whole[axis] && call.needs(results.size())) {
        refuse("which axes it sums depends on a size that is not fixed");
      }
    }
    results.push_back(cast(indices(operand, axes), call[0].dtype()));
  }
  return results;
}

}  // namespace

void add_shape_rules(Rules& rules) {
  for (const ir::Op* op : {&ir::kSameShape, &ir::kRankWithin, &ir::kStopGradient, &ir::kAdjust})
    rules[op] = [](const Call& call) { return Values{call[0]}; };
  rules[&ir::kByPhase] = [](const Call& call) { return Values{call[1]}; };
  rules[&ir::kShapeOf] = [](const Call& call) {
    return Values{cast(shape_of(call[0]), call.get<DType>("dtype"))};
  };
  rules[&ir::kRange] = range;
  rules[&ir::kBroadcastShapes] = shape_of_broadcast;
  rules[&ir::kBroadcastAxes] = axes_of_broadcast;
  rules[&ir::kReshape] = give_shape;
  rules[&ir::kExpandDims] = add_axis;
  rules[&ir::kSqueeze] = drop_axes;
}

}  // namespace wootz::formats::onnx::writing

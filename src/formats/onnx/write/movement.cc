// Ops that make shapes, and that move elements to places that shapes decide.

#include "formats/onnx/write/rules.h"
#include "ir/ops/blocks.h"
#include "ir/ops/layout.h"
#include "ir/ops/resampling.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/training.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

constexpr int64_t kPastEnd = INT64_MAX;
constexpr int64_t kBeforeStart = INT64_MIN;

Value entry(const Value& numbers, int64_t place) {
  return gather(as_vector(numbers), index(numbers, place), 0);
}

Size known(const Value& number) { return entries_of(number).at(0); }

Size plus(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return a.number + b.number;
  return a == 0 ? b : b == 0 ? a : Size::unknown();
}

Size times(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return Dims{a.number, b.number}.count();
  return a == 1 ? b : b == 1 ? a : Size::unknown();
}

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

Values reverse(const Call& call) {
  const Value& x = call[0];
  std::vector<Cut> cuts;
  for (const int64_t axis : axes_of(call[1], x.rank()))
    cuts.push_back({axis, index(x, -1), index(x, kBeforeStart), -1, x.size(axis)});
  const Value y = sliced(x, cuts);
  // A backward layer's outputs are reversed once by its rule, and often once more by the model.
  const Node* earlier = call.graph.producer(x.slot, "Slice");
  const Node* later = call.graph.producer(y.slot, "Slice");
  if (earlier == nullptr || earlier == later ||
      !std::equal(earlier->inputs.begin() + 1, earlier->inputs.end(), later->inputs.begin() + 1)) {
    return {y};
  }
  return {call.graph.value_of(earlier->inputs[0]).viewed(x.order)};
}

Values broadcast_to(const Call& call) {
  const Sizes shape = entries_of(call[1]);
  if (shape == call[0].shape()) return {call[0]};
  return {emit("Expand", {call[0], as_vector(call[1])}, shape)};
}

Values tile(const Call& call) {
  const Value& x = call[0];
  const Sizes multiples = entries_of(call[1]);
  require(std::ssize(multiples) == x.rank(), "it needs a multiple for each axis");
  Sizes shape;
  for (const int64_t axis : inverse(x.order)) shape.push_back(times(x.size(axis), multiples[axis]));
  if (shape == x.content().shape) return {x};
  const Value stored_multiples = gather(as_vector(call[1]), indices(x, inverse(x.order)), 0);
  return {emit("Tile", {x.stored(), stored_multiples}, shape).viewed(x.order)};
}

// With reflections, unless there is a `background`.
Value padded(const Value& x, const Value& paddings, const std::optional<Value>& background) {
  const Sizes margins = entries_of(paddings);
  require(std::ssize(margins) == 2 * x.rank(), "it needs two paddings for each axis");
  if (margins == Sizes(margins.size(), 0)) return x;
  Sizes shape;
  Dims places(margins.size());
  for (const int64_t axis : inverse(x.order)) {
    shape.push_back(plus(x.size(axis), plus(margins[2 * axis], margins[2 * axis + 1])));
    places[x.order[axis]] = 2 * axis;
    places[x.rank() + x.order[axis]] = 2 * axis + 1;
  }
  Values inputs = {x.stored(), gather(as_vector(paddings), indices(x, places), 0)};
  if (background) inputs.push_back(reshape(*background, Sizes{}));
  return emit("Pad", inputs, shape, {{"mode", background ? "constant" : "reflect"}}).viewed(x.order);
}

Values mirror_pad(const Call& call) {
  Value x = call[0];
  if (!call.get<bool>("repeats_edge")) return {padded(x, call[1], std::nullopt)};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value before = entry(call[1], 2 * axis);
    const Value after = entry(call[1], 2 * axis + 1);
    Values parts = {x};
    if (known(before) != 0)
      parts.insert(parts.begin(), reversed(sliced(x, {{axis, index(x, 0), before}}), axis));
    if (known(after) != 0)
      parts.push_back(reversed(sliced(x, {{axis, size_of(x, axis) - after, index(x, kPastEnd)}}), axis));
    x = concatenate(parts, axis);
  }
  return {x};
}

Values join(const Call& call) {
  Values parts(call.operands.begin(), call.operands.end() - 1);
  const int64_t axis = axis_of(call.operands.back(), parts[0].rank());
  for (const Value& part : parts) require(part.rank() == parts[0].rank(), "its parts must have one rank");
  std::erase_if(parts, [&](const Value& part) { return part.size(axis) == 0; });
  if (parts.size() <= 1) return {parts.empty() ? call[0] : parts[0]};
  const auto leader = std::ranges::find_if_not(parts, &Value::is_constant);
  const Dims order = leader != parts.end() ? leader->order : parts[0].order;
  for (Value& part : parts) part = transposed(part, inverse(order));
  Sizes shape = parts[0].shape();
  shape[order[axis]] = 0;
  for (const Value& part : parts) {
    for (int64_t other = 0; other < part.rank(); ++other) {
      if (other != order[axis] && part.size(other).is_fixed()) shape[other] = part.size(other);
    }
    shape[order[axis]] = plus(shape[order[axis]], part.size(order[axis]));
  }
  return {emit("Concat", parts, shape, {{"axis", order[axis]}}).viewed(order)};
}

Values slice(const Call& call) {
  const Value& x = call[0];
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value start = entry(call[1], axis);
    const Value size = entry(call[2], axis);
    const Value end = select(size < index(x, 0), index(x, kPastEnd), start + size);
    cuts.push_back({axis, start, end, 1, known(size) == -1 ? Size::unknown() : known(size)});
  }
  return {sliced(x, cuts)};
}

Values strided_slice(const Call& call) {
  Value x = call[0];
  const Dims steps = numbers_of(call[3], "steps");
  const auto has = [&](const char* mask, int64_t place) {
    return place < 64 && (call.get<uint64_t>(mask) >> place & 1) != 0;
  };
  int64_t spare = x.rank();
  for (int64_t i = 0; i < steps.rank(); ++i)
    spare -= has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  require(spare >= 0, "the slice names more than ", x.rank(), " axes");
  std::vector<Cut> cuts, picks;
  Dims new_axes;
  int64_t axis = 0;
  for (int64_t i = 0; i < steps.rank(); ++i) {
    if (has("ellipsis_mask", i)) {
      axis += std::exchange(spare, 0);
    } else if (has("new_axis_mask", i)) {
      new_axes.push_back(axis - std::ssize(picks) + new_axes.rank());
    } else if (has("shrink_axis_mask", i)) {
      picks.push_back({axis++, entry(call[1], i), {}});
    } else {
      const bool rises = steps[i] > 0;
      cuts.push_back({axis++, has("begin_mask", i) ? index(x, rises ? 0 : -1) : entry(call[1], i),
                      has("end_mask", i) ? index(x, rises ? kPastEnd : kBeforeStart) : entry(call[2], i),
                      std::clamp(steps[i], -kMaxCount, kMaxCount)});
    }
  }
  x = sliced(x, cuts);
  for (auto pick = picks.rbegin(); pick != picks.rend(); ++pick) {
    const Size place = known(pick->start);
    const bool wraps = place.is_fixed() && place.number < 0 && x.size(pick->axis).is_fixed();
    x = gather(x, wraps ? pick->start + size_of(x, pick->axis) : pick->start, pick->axis);
  }
  for (const int64_t new_axis : new_axes) x = unsqueeze(x, new_axis);
  return {x};
}

Values split(const Call& call) {
  const Value& x = call[0];
  const int64_t axis = axis_of(call[2], x.rank());
  const auto count = call.get<int64_t>("parts");
  const Value length = size_of(x, axis);
  Values sizes(count, compute(kFloorDivide, {length, index(x, count)}));
  if (call[1].shape() != Sizes{0}) {
    const Value given = as_vector(call[1]);
    const Value all = select(given < index(x, 0), length - sum(given, {0}) - index(x, 1), given);
    for (int64_t i = 0; i < count; ++i) sizes[i] = entry(all, i);
  }
  Values parts;
  Value start = index(x, 0);
  for (const Value& size : sizes) {
    parts.push_back(sliced(x, {{axis, start, start + size, 1, known(size)}}));
    start = start + size;
  }
  return parts;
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

// The paddings or crops of the axes that have blocks, as those of all axes.
Value all_margins(const Call& node, int64_t count) {
  const Value& x = node[0];
  require(x.rank() > count, "the block does not fit the input");
  const Values parts = {indices(x, {0, 0}), as_vector(node[2]),
                        indices(x, Dims(2 * (x.rank() - count - 1), 0))};
  return concatenate(parts, 0);
}

Values space_to_batch(const Call& node) {
  const Dims block = numbers_of(node[1], "block");
  const Value x = padded(node[0], all_margins(node, block.rank()), like(node[0], 0));
  Values parts = {size_of(x, 0)};
  Dims within, across = {0};
  for (int64_t axis = 0; axis < block.rank(); ++axis) {
    parts.push_back(compute(kFloorDivide, {size_of(x, 1 + axis), index(x, block[axis])}));
    parts.push_back(index(x, block[axis]));
    across.push_back(1 + 2 * axis);
    within.push_back(2 + 2 * axis);
  }
  parts.push_back(vector_of(node.graph, part_of(x.shape(), 1 + block.rank(), x.rank())));
  const Dims permutation = within + across + counting(1 + 2 * block.rank(), x.rank() + block.rank());
  return {merged(transposed(reshape(x, parts), permutation), 0, 1 + block.rank())};
}

Values batch_to_space(const Call& node) {
  const Dims block = numbers_of(node[1], "block");
  const int64_t count = block.rank();
  Value x = node[0];
  const Value crops = all_margins(node, count);
  Dims permutation = {count};
  for (int64_t axis = 0; axis < count; ++axis) permutation = permutation + Dims{count + 1 + axis, axis};
  x = reshape(
      x, Values{indices(x, block), index(x, -1), vector_of(node.graph, part_of(x.shape(), 1, x.rank()))});
  x = transposed(x, permutation + counting(1 + 2 * count, x.rank()));
  for (int64_t axis = 1; axis <= count; ++axis) {
    x = merged(x, axis, axis + 2);
    x = sliced(x, {{axis, entry(crops, 2 * axis), size_of(x, axis) - entry(crops, 2 * axis + 1)}});
  }
  return {x};
}

// ONNX's ops of the same names order a block's channels as ours do.
Value move_blocks(const Call& call, bool to_depth) {
  const auto side = call.get<int64_t>("block");
  const Value x = transposed(call[0], {0, 3, 1, 2});
  Sizes shape = x.shape();
  for (int64_t axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == 1 ? side * side : side;
    const int64_t size = shape[axis].number;
    shape[axis] = !shape[axis].is_fixed()   ? Size::unknown()
                  : to_depth == (axis == 1) ? size * factor
                                            : size / factor;
  }
  return transposed(emit(to_depth ? "SpaceToDepth" : "DepthToSpace", {x}, shape, {{"blocksize", side}}),
                    {0, 2, 3, 1});
}

}  // namespace

Value sliced(const Value& x, const std::vector<Cut>& cuts) {
  Sizes shape = x.content().shape;
  Values starts, ends;
  Dims axes, steps;
  for (const Cut& cut : cuts) {
    const Size length = x.size(cut.axis);
    const Size start = known(cut.start);
    const Size end = known(cut.end);
    Size size = cut.size;
    if (length.is_fixed() && start.is_fixed() && end.is_fixed()) {
      const int64_t lowest = cut.step > 0 ? 0 : -1;
      const auto clip = [&](int64_t place) {
        return std::clamp(place < 0 ? place + length.number : place, lowest, length.number + lowest);
      };
      const int64_t distance = (clip(end.number) - clip(start.number)) * (cut.step > 0 ? 1 : -1);
      size = distance > 0 ? divide_up(distance, std::abs(cut.step)) : 0;
    } else if ((cut.step == 1 && start == 0 && (end == length || end == kPastEnd)) ||
               (cut.step == -1 && start == -1 && end == kBeforeStart)) {
      size = length;
    }
    if (size == length && cut.step == 1) continue;
    shape[x.order[cut.axis]] = size;
    // ONNX moves a start that is before the axis into it, where Python takes nothing.
    starts.push_back(size == 0 ? indices(x, {0}) : as_vector(cut.start));
    ends.push_back(size == 0 ? indices(x, {0}) : as_vector(cut.end));
    axes.push_back(x.order[cut.axis]);
    steps.push_back(cut.step);
  }
  if (axes.empty()) return x;
  const Values inputs = {x.stored(), concatenate(starts, 0), concatenate(ends, 0), indices(x, axes),
                         indices(x, steps)};
  return emit("Slice", inputs, shape).viewed(x.order);
}

void add_movement_rules(Rules& rules) {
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
  rules[&ir::kTranspose] = [](const Call& call) {
    return Values{transposed(call[0], axes_of(call[1], call[0].rank()))};
  };
  rules[&ir::kReverse] = reverse;
  rules[&ir::kBroadcastTo] = broadcast_to;
  rules[&ir::kTile] = tile;
  rules[&ir::kPad] = [](const Call& call) { return Values{padded(call[0], call[2], call[1])}; };
  rules[&ir::kMirrorPad] = mirror_pad;
  rules[&ir::kConcat] = join;
  rules[&ir::kSlice] = slice;
  rules[&ir::kStridedSlice] = strided_slice;
  rules[&ir::kSplit] = split;
  rules[&ir::kSpaceToBatch] = space_to_batch;
  rules[&ir::kBatchToSpace] = batch_to_space;
  rules[&ir::kSpaceToDepth] = [](const Call& call) { return Values{move_blocks(call, true)}; };
  rules[&ir::kDepthToSpace] = [](const Call& call) { return Values{move_blocks(call, false)}; };
}

}  // namespace wootz::formats::onnx::writing

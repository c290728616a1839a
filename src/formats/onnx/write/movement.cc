// Ops that move elements to places that shapes decide.

#include "formats/onnx/write/rules.h"
#include "ir/ops/blocks.h"
#include "ir/ops/layout.h"
#include "ir/ops/resampling.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

Size plus(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return a.number + b.number;
  return a == 0 ? b : b == 0 ? a : Size::unknown();
}

Size times(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return Dims{a.number, b.number}.count();
  return a == 1 ? b : b == 1 ? a : Size::unknown();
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

void add_movement_rules(Rules& rules) {
  rules[&ir::kTranspose] = [](const Call& call) {
    return Values{transposed(call[0], axes_of(call[1], call[0].rank()))};
  };
  rules[&ir::kBroadcastTo] = broadcast_to;
  rules[&ir::kTile] = tile;
  rules[&ir::kPad] = [](const Call& call) { return Values{padded(call[0], call[2], call[1])}; };
  rules[&ir::kMirrorPad] = mirror_pad;
  rules[&ir::kConcat] = join;
  rules[&ir::kSpaceToBatch] = space_to_batch;
  rules[&ir::kBatchToSpace] = batch_to_space;
  rules[&ir::kSpaceToDepth] = [](const Call& call) { return Values{move_blocks(call, true)}; };
  rules[&ir::kDepthToSpace] = [](const Call& call) { return Values{move_blocks(call, false)}; };
}

}  // namespace wootz::formats::onnx::writing

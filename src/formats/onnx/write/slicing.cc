// Ops that cut pieces out of a value, which all become Slice nodes.

#include "ir/ops/slicing.h"

#include "formats/onnx/write/rules.h"
#include "ir/ops/layout.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

Values reverse(const Call& call) {
  const Value& x = call[0];
  std::vector<Cut> cuts;
  for (const int64_t axis : axes_of(call[1], x.rank())) {
    if (x.size(axis) == 0) return {x};  // Its Slice would look like the one that emptied it.
    cuts.push_back({axis, index(x, -1), index(x, kBeforeStart), -1, x.size(axis)});
  }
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

void add_slicing_rules(Rules& rules) {
  rules[&ir::kReverse] = reverse;
  rules[&ir::kSlice] = slice;
  rules[&ir::kStridedSlice] = strided_slice;
  rules[&ir::kSplit] = split;
}

}  // namespace wootz::formats::onnx::writing

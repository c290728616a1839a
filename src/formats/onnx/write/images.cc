// Convolutions, pools and resizing. ONNX's images are channels-first.

#include <array>

#include "formats/onnx/write/rules.h"
#include "ir/ops/convolution.h"
#include "ir/ops/pooling.h"
#include "ir/ops/resampling.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

Value channels_first(const Value& images) { return transposed(images, {0, 3, 1, 2}); }
Value channels_last(const Value& images) { return transposed(images, {0, 2, 3, 1}); }

// How a window goes over images.
struct Sweep {
  int64_t reach(int axis) const { return (taps[axis] - 1) * dilations[axis] + 1; }

  // The padding, on both sides together, that keeps a window for each stride.
  int64_t same_padding(int axis, int64_t length) const {
    return std::max<int64_t>((divide_up(length, strides[axis]) - 1) * strides[axis] + reach(axis) - length,
                             0);
  }

  Dims taps, strides, dilations;
  Dims paddings;  // As the engine's ops take them.
};

// The result of a sweep, from that of the same sweep with a stride of 1.
Value every_stride(const Value& dense, const Sweep& sweep) {
  std::vector<Cut> cuts;
  for (int axis = 0; axis < 2; ++axis) {
    const auto number = [&](int64_t value) { return index(dense, value); };
    const Value beyond =
        compute(kFloorModulo, {size_of(dense, 2 + axis) - number(1), number(sweep.strides[axis])});
    const Value padding = compute(kMaximum, {number(sweep.reach(axis) - 1) - beyond, number(0)});
    const Value start = number((sweep.reach(axis) - 1) / 2) - compute(kFloorDivide, {padding, number(2)});
    cuts.push_back({2 + axis, start, number(kPastEnd), sweep.strides[axis]});
  }
  return sliced(dense, cuts);
}

// The first of the inputs is the images, channels-first.
Value slide(const char* op, const Values& inputs, Size channels, const Sweep& sweep, Attributes attributes) {
  const Value& x = inputs[0];
  Dims pads(4);
  Sizes shape = {x.size(0), channels};
  bool is_explicit = true;
  bool suits_auto_pad = sweep.dilations == Dims{1, 1};  // Runtimes differ beyond these cases.
  for (int axis = 0; axis < 2; ++axis) {
    const Size length = x.size(2 + axis);
    const int64_t stride = sweep.strides[axis];
    int64_t& before = pads[axis];
    int64_t& after = pads[2 + axis];
    if (sweep.paddings.empty()) {
      const int64_t both =
          length.is_fixed() ? sweep.same_padding(axis, length.number) : sweep.reach(axis) - 1;
      before = both / 2;
      after = both - before;
      is_explicit = is_explicit && (length.is_fixed() || stride == 1 || before == 0);
      suits_auto_pad = suits_auto_pad && sweep.reach(axis) >= stride;
    } else {
      before = sweep.paddings[2 * axis];
      after = sweep.paddings[2 * axis + 1];
    }
    const int64_t gain = before + after - sweep.reach(axis) + stride;
    shape.push_back(length.is_fixed()          ? Size((length.number + gain) / stride)
                    : stride == 1 && gain == 0 ? length
                                               : Size::unknown());
  }
  if (!is_explicit && !suits_auto_pad) {
    const Sweep dense = {sweep.taps, {1, 1}, sweep.dilations, {}};
    return every_stride(slide(op, inputs, channels, dense, std::move(attributes)), sweep);
  }
  attributes.push_back({"kernel_shape", sweep.taps});
  attributes.push_back({"strides", sweep.strides});
  attributes.push_back(is_explicit ? Attribute{"pads", pads} : Attribute{"auto_pad", "SAME_UPPER"});
  return emit(op, inputs, shape, std::move(attributes));
}

// A convolution's filter as ONNX has it, and what goes with it.
struct Filter {
  // `channels` are those of the images that are not transposed.
  Filter(const Call& call, Size channels) : weights(call[1]) {
    const auto options = ir::ConvolutionOptions::of(call.attributes);
    const std::optional<Shape> shape = fixed(weights.shape());
    if (!shape) refuse("ONNX needs its filter's shape to be the same for all inputs");
    require(shape->rank() == 4 && shape->count() > 0, "the filter ", *shape,
            " must have 4 axes, and not be empty");
    sweep = {shape->slice(0, 2), options.strides, options.dilations, options.paddings};
    // With open channels, a runtime rejects all but those of one group.
    groups = options.depthwise ? (*shape)[2] : channels.is_fixed() ? channels.number / (*shape)[2] : 1;
    if (!options.depthwise && !channels.is_fixed()) call.graph.has_open_channels = true;
    if (options.depthwise) weights = reshape(weights, Sizes{(*shape)[0], (*shape)[1], 1, -1});
    weights = transposed(weights, {3, 2, 0, 1});
  }

  Attributes attributes() const { return {{"dilations", sweep.dilations}, {"group", groups}}; }

  Value weights;
  Sweep sweep;
  int64_t groups;
};

Values convolve(const Call& call) {
  const Value x = channels_first(call[0]);
  const Filter filter(call, x.size(1));
  return {channels_last(
      slide("Conv", {x, filter.weights}, filter.weights.size(0), filter.sweep, filter.attributes()))};
}

// An axis whose sizes are open is made as long as it can be, and then cut.
Values convolve_to_input(const Call& call) {
  const Value x = channels_first(call[0]);
  const Sizes target = entries_of(call[2]);
  require(target.size() == 4, "the result must have 4 axes");
  const Filter filter(call, target[3]);
  const Sweep& sweep = filter.sweep;
  Sizes shape = {x.size(0), filter.weights.size(1).number * filter.groups};
  Dims pads(4, 0), extra(2);
  std::vector<Cut> cuts;
  for (int axis = 0; axis < 2; ++axis) {
    const auto number = [&](int64_t value) { return index(x, value); };
    const Value length = gather(as_vector(call[2]), number(1 + axis), 0);
    const Value whole =
        (size_of(x, 2 + axis) - number(1)) * number(sweep.strides[axis]) + number(sweep.reach(axis));
    const Value before =
        !sweep.paddings.empty()
            ? number(sweep.paddings[2 * axis])
            : compute(kFloorDivide, {compute(kMaximum, {whole - length, number(0)}), number(2)});
    const Size after = entries_of(whole - before - length)[0];
    if (after.is_fixed() && before.is_constant()) {
      pads[axis] = entries_of(before)[0].number;
      pads[2 + axis] = std::max<int64_t>(after.number, 0);
      extra[axis] = std::max<int64_t>(-after.number, 0);
      shape.push_back(target[1 + axis]);
    } else {
      extra[axis] = sweep.strides[axis] - 1;
      shape.push_back(Size::unknown());
      cuts.push_back({2 + axis, before, before + length, 1, target[1 + axis]});
    }
  }
  Attributes attributes = filter.attributes();
  attributes.insert(
      attributes.end(),
      {{"kernel_shape", sweep.taps}, {"strides", sweep.strides}, {"pads", pads}, {"output_padding", extra}});
  return {channels_last(sliced(emit("ConvTranspose", {x, filter.weights}, shape, attributes), cuts))};
}

Values pool(const Call& call) {
  const Value x = channels_first(call[0]);
  const char* op = call.get<ir::Pooling>("pooling") == ir::Pooling::kMaximum ? "MaxPool" : "AveragePool";
  const Sweep sweep = {
      call.get<Dims>("sizes"), call.get<Dims>("strides"), {1, 1}, call.get<Dims>("paddings")};
  return {channels_last(slide(op, {x}, x.size(1), sweep, {}))};
}

// By the engine's own formula, since its rounding decides which pixel is the nearest.
Value nearest_places(const Value& from, const Value& to, ir::Alignment alignment) {
  const auto real = [](const Value& x) { return cast(x, DType::kFloat32); };
  const Value one = index(to, 1);
  const bool by_corners = alignment == ir::Alignment::kCorners;
  const Value spared = by_corners ? cast(one < to, DType::kInt64) : index(to, 0);
  Value places = real(positions(to));
  const Value half = like(places, 0.5);
  if (alignment == ir::Alignment::kCentres) places = places + half;
  places = places * (real(from - spared) / real(to - spared));
  Value nearest = cast(places, DType::kInt64);
  if (by_corners)
    nearest = nearest + cast(compute(kLessEqual, {half, places - real(nearest)}), DType::kInt64);
  return compute(kMinimum, {nearest, from - one});
}

Values resize(const Call& call) {
  const auto alignment = call.get<ir::Alignment>("alignment");
  const Sizes size = entries_of(call[1]);
  require(size.size() == 2, "the size must have 2 numbers");
  const Value x = channels_first(call[0]);
  const auto resized = [&](const Attributes& attributes) {
    const Value sizes = concatenate({vector_of(call.graph, part_of(x.shape(), 0, 2)), as_vector(call[1])}, 0);
    return channels_last(emit("Resize", {x, {}, {}, sizes}, part_of(x.shape(), 0, 2) + size, attributes));
  };
  if (call.get<ir::Interpolation>("interpolation") == ir::Interpolation::kBilinear) {
    constexpr std::array kModes = {"asymmetric", "align_corners", "half_pixel"};
    return {resized(
        {{"mode", "linear"}, {"coordinate_transformation_mode", kModes.at(static_cast<int>(alignment))}})};
  }
  const Value sizes = as_vector(call[1]);
  Value y = call[0];
  bool only_repeats = true;
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Value places = nearest_places(size_of(y, 1 + axis), gather(sizes, index(y, axis), 0), alignment);
    const Size from = y.size(1 + axis);
    only_repeats =
        only_repeats && places.is_constant() && from.number > 0 && size[axis].number % from.number == 0;
    const Dims sources = only_repeats ? numbers_of(places, "size") : Dims{};
    for (int64_t i = 0; i < sources.rank(); ++i)
      only_repeats = only_repeats && sources[i] == i / (size[axis].number / from.number);
    y = gather(y, places, 1 + axis);
  }
  if (!only_repeats) return {y};
  return {resized(
      {{"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
}

}  // namespace

void add_image_rules(Rules& rules) {
  rules[&ir::kConvolve] = convolve;
  rules[&ir::kConvolveToInput] = convolve_to_input;
  rules[&ir::kPool] = pool;
  rules[&ir::kResize] = resize;
}

}  // namespace wootz::formats::onnx::writing

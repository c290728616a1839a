// The layers that slide a window over images. A sequence is an image of one row.

#include "ir/ops/convolution.h"
#include "ir/ops/nonlinearity.h"
#include "nn/initializers.h"
#include "nn/layers.h"
#include "nn/ops.h"

namespace wootz::nn {
namespace {

class Windows {
 public:
  Windows(const Argument& x, const Pair& sizes, const Pair& steps, const Pair& gaps, Padding padding)
      : is_sequence(x.rank() == 3),
        size(spatial(sizes, "size")),
        strides(spatial(steps, "strides")),
        dilations(spatial(gaps, "dilations")),
        x_(x),
        padding_(padding) {
    x.require_floats(3, 4, "[batch, steps, channels] or [batch, height, width, channels]");
  }

  Term images() const { return is_sequence ? expand_dims(x_, 1) : Term(x_); }
  Term like_input(Term images) const { return is_sequence ? squeeze(images, 1) : images; }

  // As the engine's ops take them.
  Dims paddings() const {
    return padding_ == Padding::kSame ? Dims{} : Dims{margin(0), margin(0), margin(1), margin(1)};
  }

  void require_room() const {
    for (int axis = is_sequence ? 1 : 0; axis < 2; ++axis) {
      const int64_t own_axis = is_sequence ? 1 : 1 + axis;
      const int64_t length = x_.shape()[own_axis];
      require(padding_ != Padding::kValid || length == kAny || length >= reach(axis),
              "the window reaches over ", reach(axis), ", but axis ", own_axis, " of ", x_,
              " is shorter; use a smaller one, or padding");
    }
  }

  // The size, as an int64 [1], that a transposed convolution gives an axis.
  Term spread_length(int axis) const {
    const Term length = size_along(images(), 1 + axis);
    int64_t last = reach(axis) - 2 * margin(axis);
    if (padding_ == Padding::kSame) last = strides[axis];
    if (padding_ == Padding::kValid) last = std::max(last, strides[axis]);
    return length * length.index(strides[axis]) + length.index(last - strides[axis]);
  }

  const bool is_sequence;
  const Dims size, strides, dilations;

 private:
  Dims spatial(const Pair& given, const char* name) const {
    Dims pair = is_sequence ? Dims{1, given[0]} : Dims{given[0], given[1]};
    for (const int64_t entry : pair) require_size(entry, name);
    return pair;
  }

  int64_t reach(int axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  int64_t margin(int axis) const { return padding_ == Padding::kSymmetric ? reach(axis) / 2 : 0; }

  const Argument& x_;
  const Padding padding_;
};

}  // namespace

Term convolution(const std::string& name, const Argument& x, const Convolution& options) {
  const Windows windows(x, options.size, options.strides, options.dilations, options.padding);
  require_size(options.filters, "filters");
  require_size(options.groups, "groups");
  const int64_t channels = x.fixed_size(-1);
  require(channels % options.groups == 0 && options.filters % options.groups == 0, "'groups' is ",
          options.groups, ", but must divide both the ", options.filters, " filters and the channels of ", x);
  if (!options.is_transposed) windows.require_room();

  const WeightMaker weights(x.network(), name, "conv");
  const Shape taps = windows.size.slice(windows.is_sequence ? 1 : 0, 2);
  const Shape depths = options.is_transposed ? Shape{options.filters / options.groups, channels}
                                             : Shape{channels / options.groups, options.filters};
  const Term kernel = weights.glorot("kernel", taps + depths, (taps + Shape{depths[0] + depths[1]}).count());
  Terms operands = {windows.images(), windows.is_sequence ? expand_dims(kernel, 0) : kernel};
  if (options.is_transposed) {
    operands.push_back(ir::concatenate(
        {size_along(x, 0), windows.spread_length(0), windows.spread_length(1), x.indices({options.filters})},
        0));
  }
  const ir::ConvolutionOptions settings = {windows.strides, windows.dilations, windows.paddings()};
  const Term y = windows.like_input(
      call(options.is_transposed ? ir::kConvolveToInput : ir::kConvolve, operands, settings.attributes()));
  return activate(options.activation,
                  options.has_bias ? y + weights.filled("bias", {options.filters}, 0) : y);
}

Term pool(const Argument& x, const Pool& options) {
  const Windows windows(x, options.size, options.strides, {1, 1}, options.padding);
  windows.require_room();
  return windows.like_input(call(ir::kPool, windows.images(),
                                 {{"pooling", options.pooling},
                                  {"sizes", windows.size},
                                  {"strides", windows.strides},
                                  {"paddings", windows.paddings()}}));
}

}  // namespace wootz::nn

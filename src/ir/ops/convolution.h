#pragma once

#include "ir/builder.h"

// Convolution in two dimensions, and its gradients. Images are float [batch, height, width, channels], and a
// filter is [height, width, input channels of a group, output channels]. A height of 1 gives one dimension.
namespace wootz::ir {

struct ConvolutionOptions {
  Dims strides = {1, 1};
  Dims dilations = {1, 1};

  // Top, bottom, left and right. If empty: enough for an output at each stride, the odd one at the end.
  Dims paddings = {0, 0, 0, 0};

  // Each input channel is a group, and the filter is [height, width, channels, outputs of each].
  bool depthwise = false;

  static ConvolutionOptions of(const Attributes& attributes);
  Attributes attributes() const;
};

// Composites, with ConvolutionOptions as attributes. SHAPE, which is static, is that of the result.
extern const Op kConvolve;          // (input, filter)
extern const Op kConvolveToInput;   // (output's gradient, filter, SHAPE): also the transposed convolution.
extern const Op kConvolveToFilter;  // (input, output's gradient, SHAPE)

// The sizes of a convolution, which are the attributes of its primitives.
struct Convolution {
  struct Axis {
    int64_t input, output, taps, stride, dilation, padding;  // The padding before the input.

    // The position that a tap reads for an output. It may be outside the input.
    int64_t source(int64_t position, int64_t tap) const {
      return position * stride + tap * dilation - padding;
    }
  };

  int64_t batch, groups, inputs, outputs;  // The channels of all groups.
  Axis y, x;

  static Convolution of(const Attributes& attributes);
  Attributes attributes() const;

  int64_t taps() const { return y.taps * x.taps; }
  bool is_depthwise() const { return groups == inputs && groups == outputs; }
  Shape input_shape() const { return {batch, y.input, x.input, inputs}; }
  Shape filter_shape() const { return {y.taps, x.taps, inputs / groups, outputs}; }
  Shape output_shape() const { return {batch, y.output, x.output, outputs}; }
};

// The primitives, on the composites' first two operands.
extern const Op kConvolution;
extern const Op kConvolutionToInput;
extern const Op kConvolutionToFilter;

}  // namespace wootz::ir

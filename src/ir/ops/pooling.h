#pragma once

#include <algorithm>

#include "ir/builder.h"

// Pooling of float images, [batch, height, width, channels].
namespace wootz::ir {

// kMaximum takes the first of the largest in a window. NaN never wins, and a window with nothing above the
// lowest float gives that float, at its first place. kAverage does not count the padding.
enum class Pooling { kMaximum, kAverage };

// The windows along one axis.
struct PoolAxis {
  int64_t length, windows;  // Of the image, and of the result.
  int64_t size, stride, before;

  // The places [first, last) of the image that a window covers. There is at least one.
  int64_t first(int64_t window) const { return std::max<int64_t>(window * stride - before, 0); }
  int64_t last(int64_t window) const { return std::min(window * stride - before + size, length); }
};

// All the ops have the attributes "pooling", and "sizes" and "strides" for the height and the width.
// "paddings" is top, bottom, left and right, or is empty for as much as keeps a window for each stride.
struct Pool {
  Pooling pooling;
  int64_t batch, channels;
  PoolAxis rows, columns;

  // Throws if the images do not fit.
  static Pool of(const Shape& images, const Attributes& attributes);

  Shape images() const { return {batch, rows.length, columns.length, channels}; }
  Shape pooled() const { return {batch, rows.windows, columns.windows, channels}; }
};

// (images). A primitive.
extern const Op kPool;

// (images, cotangent): the images' cotangent under kMaximum. A primitive.
extern const Op kMaxPoolGradient;

// (images, tangent): the tangent at the place of each window's maximum. A primitive.
extern const Op kMaxPoolTangent;

// (cotangent, SHAPE): the cotangent of images of that static shape, under kAverage.
extern const Op kAveragePoolGradient;

// The primitive behind it: (cotangent; also "shape").
extern const Op kSpreadAverage;

}  // namespace wootz::ir

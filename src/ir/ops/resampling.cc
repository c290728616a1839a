#include "ir/ops/resampling.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// TensorFlow's own limit: past it, a float cannot name each pixel.
constexpr int64_t kMaxResizedLength = 1 << 24;

void add_place(Taps& taps, const Dims& sources, const std::vector<float>& weights) {
  taps.sources.insert(taps.sources.end(), sources.begin(), sources.end());
  taps.weights.insert(taps.weights.end(), weights.begin(), weights.end());
  taps.starts.push_back(taps.sources.rank());
}

Taps picking(const Dims& sources) {
  Taps taps;
  for (const int64_t source : sources) add_place(taps, {source}, {1});
  return taps;
}

// The taps that carry a cotangent back to an input of this length.
Taps transposed(const Taps& taps, int64_t length) {
  Taps back{Dims(length + 1, 0), Dims(taps.sources.size()), taps.weights};
  for (const int64_t source : taps.sources) ++back.starts[source + 1];
  std::partial_sum(back.starts.begin(), back.starts.end(), back.starts.begin());
  Dims next = back.starts;
  for (int64_t place = 0; place < taps.places(); ++place) {
    for (int64_t tap = taps.starts[place]; tap < taps.starts[place + 1]; ++tap) {
      const int64_t slot = next[taps.sources[tap]]++;
      back.sources[slot] = place;
      back.weights[slot] = taps.weights[tap];
    }
  }
  return back;
}

Value resample(Builder& builder, Value images, const Taps& rows, const Taps& columns, bool interpolates) {
  const auto weights = [](const Taps& taps) { return Tensor::of(Shape{taps.sources.rank()}, taps.weights); };
  return builder.add(kResample, {images},
                     {{"row_starts", rows.starts},
                      {"row_sources", rows.sources},
                      {"row_weights", weights(rows)},
                      {"column_starts", columns.starts},
                      {"column_sources", columns.sources},
                      {"column_weights", weights(columns)},
                      {"interpolates", interpolates}});
}

// In single precision, as in TensorFlow: the rounding decides which pixel is the nearest.
Taps resizing(int64_t from, int64_t to, const Call& call) {
  require(std::min(from, to) > 0 && std::max(from, to) < kMaxResizedLength, "cannot resize a length of ",
          from, " to ", to, ": both must be in [1, 2^24)");
  const auto alignment = call.get<Alignment>("alignment");
  const int64_t spared = alignment == Alignment::kCorners && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - spared) / static_cast<float>(to - spared);
  const float half = alignment == Alignment::kCentres ? 0.5F : 0.0F;
  const auto inside = [&](float place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, from - 1);
  };
  Taps taps;
  for (int64_t i = 0; i < to; ++i) {
    const float centre = (static_cast<float>(i) + half) * scale;
    if (call.get<Interpolation>("interpolation") == Interpolation::kNearest) {
      add_place(taps, {inside(alignment == Alignment::kCorners ? std::round(centre) : centre)}, {1});
    } else {
      const float place = centre - half;
      const float fraction = place - std::floor(place);
      add_place(taps, {inside(std::floor(place)), inside(std::ceil(place))}, {1 - fraction, fraction});
    }
  }
  return taps;
}

Dims checked_size(Builder& builder, const Call& call) {
  require(call.shape(0).rank() == 4 && call.shape(0)[3] > 0, "the images ", call.shape(0),
          " must have 4 axes and at least one channel");
  require(call.shape(1) == Shape{2}, "the size must have shape [2], not ", call.shape(1));
  return builder.evaluate_vector(call[1]);
}

Values lower_resize(Builder& builder, const Call& call) {
  const Dims size = checked_size(builder, call);
  const Shape from = call.shape(0);
  const Taps rows = resizing(from[1], size[0], call);
  const Taps columns = resizing(from[2], size[1], call);
  if (size == from.slice(1, 3)) return {call[0]};
  return {resample(builder, call[0], rows, columns,
                   call.get<Interpolation>("interpolation") == Interpolation::kBilinear)};
}

Values lower_resize_gradient(Builder& builder, const Call& call) {
  const Dims size = checked_size(builder, call);
  const auto back = [&](int64_t axis) {
    return transposed(resizing(size[axis], call.shape(0)[1 + axis], call), size[axis]);
  };
  return {resample(builder, call[0], back(0), back(1), false)};
}

Dims checked_paddings(Builder& builder, const Call& call) {
  const Shape shape = call.shape(0);
  require(call.shape(1) == Shape{shape.rank(), 2}, "the paddings of ", shape, " must be of shape [",
          shape.rank(), ",2], not ", call.shape(1));
  Dims paddings = builder.evaluate_indices(call[1]);
  for (const int64_t padding : paddings) {
    require(0 <= padding && padding <= kMaxCount, "the paddings ", paddings, " must be in [0, 2^46]");
  }
  return paddings;
}

// Where each place of a padded axis comes from.
struct Mirror {
  Mirror(int64_t size, const Dims& paddings, int64_t axis, const Call& call)
      : length(size),
        before(paddings[2 * axis]),
        after(paddings[2 * axis + 1]),
        skipped(call.get<bool>("repeats_edge") ? 0 : 1) {
    require(std::max(before, after) <= length - skipped, "the paddings ", paddings,
            " are too wide for a length of ", length, " on axis ", axis);
  }

  // `place` is in [-before, length + after).
  int64_t source(int64_t place) const {
    if (place < 0) return skipped - 1 - place;
    return place < length ? place : 2 * length - 1 - skipped - place;
  }

  Dims sources() const {
    if (length >= kMaxResizedLength)
      fail(ErrorCode::kOutOfMemory, "a mirrored length of ", length, " is not below 2^24");
    Dims all;
    for (int64_t place = -before; place < length + after; ++place) all.push_back(source(place));
    return all;
  }

  int64_t length, before, after, skipped;
};

Values lower_mirror_pad(Builder& builder, const Call& call) {
  const Dims paddings = checked_paddings(builder, call);
  Value x = call[0];
  for (int64_t axis = call.shape(0).rank() - 1; axis >= 0; --axis) {
    const Mirror mirror(call.shape(0)[axis], paddings, axis, call);
    const auto reflection = [&](int64_t first, int64_t count) {
      Window window = Window::whole(builder.shape(x));
      window.shape[axis] = count;
      window.offset = count > 0 ? mirror.source(first) * window.strides[axis] : 0;
      window.strides[axis] *= -1;
      return read_window(builder, x, window);
    };
    if (mirror.before + mirror.after == 0) continue;
    x = builder.add(kConcat, {reflection(-mirror.before, mirror.before), x,
                              reflection(mirror.length, mirror.after), builder.index(axis)});
  }
  return {x};
}

// Two axes at a time where they are neighbours, as an image's are.
Values lower_mirror_pad_gradient(Builder& builder, const Call& call) {
  constexpr int64_t kLongRow = 256;
  const Dims paddings = checked_paddings(builder, call);
  Shape shape = call.shape(0);
  const auto is_padded = [&](int64_t axis) {
    return axis < shape.rank() && paddings[2 * axis] + paddings[2 * axis + 1] > 0;
  };
  Value x = call[0];
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (!is_padded(axis)) continue;
    const int64_t end = axis + (is_padded(axis + 1) ? 2 : 1);
    Shape images = {shape.count(0, axis), 1, 1, shape.count(end, shape.rank())};
    std::array taps = {picking({0}), picking({0})};
    // Rows are shared between threads, and columns are cheaper to visit.
    for (int64_t side = end - axis == 2 || images[3] >= kLongRow ? 0 : 1; axis < end; ++axis, ++side) {
      images[1 + side] = shape[axis];
      shape[axis] -= paddings[2 * axis] + paddings[2 * axis + 1];
      taps[side] = transposed(picking(Mirror(shape[axis], paddings, axis, call).sources()), shape[axis]);
    }
    axis = end - 1;
    x = resample(builder, alias(builder, x, images), taps[0], taps[1], false);
  }
  return {alias(builder, x, shape)};
}

DTypes float_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  if (call.size() > 1) call.require_index(1);
  return {DType::kFloat32};
}

Shapes resample_shapes(const Call& call) {
  Shape shape = call.shape(0);
  require(shape.rank() == 4, "the images ", shape, " must have 4 axes");
  for (const auto& [name, axis] : {std::pair{"row", 1}, std::pair{"column", 2}}) {
    const Taps taps = Taps::of(call.attributes(), name);
    for (const int64_t source : taps.sources) {
      require(0 <= source && source < shape[axis], "there is no ", name, " ", source, " in ", call.shape(0));
    }
    shape[axis] = taps.places();
  }
  return {shape};
}

void resample_reference(const Attributes& attributes, Operands operands, Results results) {
  const Taps rows = Taps::of(attributes, "row");
  const Taps columns = Taps::of(attributes, "column");
  const Shape& from = operands[0].shape();
  const auto mix = [&](const Taps& taps, int64_t place, const auto& value_at) {
    const int64_t first = taps.starts[place];
    if (attributes.get<bool>("interpolates")) {
      const double a = value_at(taps.sources[first]);
      return a + (value_at(taps.sources[first + 1]) - a) * taps.weights[first + 1];
    }
    double sum = 0;
    for (int64_t tap = first; tap < taps.starts[place + 1]; ++tap) {
      sum += value_at(taps.sources[tap]) * taps.weights[tap];
    }
    return sum;
  };
  for (int64_t position = 0; position < results[0].count(); ++position) {
    const int64_t pixel = position / from[3];
    const int64_t line = pixel / columns.places();
    const auto row_at = [&](int64_t row) {
      return mix(columns, pixel % columns.places(), [&](int64_t column) {
        const int64_t source = (line / rows.places() * from[1] + row) * from[2] + column;
        return operands[0].number(source * from[3] + position % from[3]);
      });
    };
    results[0].data<float>()[position] = static_cast<float>(mix(rows, line % rows.places(), row_at));
  }
}

template <const Op& kAdjoint>
void resize_back(Pullback& node) {
  const Term size = call(kSlice, {shape_of(node[0]), node[0].indices({1}), node[0].indices({2})});
  node.give(0, call(kAdjoint, {node.cotangent(), size}, node.attributes()));
}

constexpr Op composite(std::string_view name, DTypes (*dtypes)(const Call&),
                       Values (*lower)(Builder&, const Call&), void (*gradient)(Pullback&)) {
  return {.name = name,
          .operands = 2,
          .static_operands = 1,
          .dtypes = dtypes,
          .lower = lower,
          .gradient = gradient};
}

}  // namespace

Taps Taps::of(const Attributes& attributes, const std::string& axis) {
  const std::span<float> weights = attributes.get<Tensor>(axis + "_weights").values<float>();
  return {attributes.get<Dims>(axis + "_starts"),
          attributes.get<Dims>(axis + "_sources"),
          {weights.begin(), weights.end()}};
}

const Op kResize = composite("resize", float_dtypes, lower_resize, resize_back<kResizeGradient>);
const Op kResizeGradient =
    composite("resize_gradient", float_dtypes, lower_resize_gradient, resize_back<kResize>);
const Op kMirrorPad =
    composite("mirror_pad", moves_first_operand<1>, lower_mirror_pad, apply_adjoint<kMirrorPadGradient>);
const Op kMirrorPadGradient =
    composite("mirror_pad_gradient", float_dtypes, lower_mirror_pad_gradient, apply_adjoint<kMirrorPad>);

const Op kResample = {
    .name = "resample",
    .operands = 1,
    .dtypes = float_dtypes,
    .shapes = resample_shapes,
    .reference = resample_reference,
};

}  // namespace wootz::ir

#include "ir/ops/pooling.h"

#include <limits>

#include "base/error.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

PoolAxis axis_of(const Shape& images, const Attributes& attributes, int64_t number) {
  const Dims& paddings = attributes.get<Dims>("paddings");
  PoolAxis axis{.length = images[1 + number],
                .size = attributes.get<Dims>("sizes").at(number),
                .stride = attributes.get<Dims>("strides").at(number)};
  require(axis.size > 0 && axis.stride > 0, "the window ", attributes.get<Dims>("sizes"), " and the strides ",
          attributes.get<Dims>("strides"), " must be positive");
  if (paddings.empty()) {
    axis.windows = divide_up(axis.length, axis.stride);
    axis.before = std::max<int64_t>((axis.windows - 1) * axis.stride + axis.size - axis.length, 0) / 2;
    return axis;
  }
  axis.before = paddings.at(2 * number);
  const int64_t after = paddings.at(2 * number + 1);
  require(std::min(axis.before, after) >= 0 && std::max(axis.before, after) < axis.size, "the paddings ",
          paddings, " must be smaller than the window ", attributes.get<Dims>("sizes"));
  axis.windows = (axis.before + axis.length + after - axis.size + axis.stride) / axis.stride;
  require(axis.windows >= 0 && (axis.windows == 0 || axis.length > 0), "the window ",
          attributes.get<Dims>("sizes"), " does not fit the images ", images);
  return axis;
}

// Calls `visit(position, places)` for each element of the pooled images, with those of its window.
template <typename Visitor>
void for_each_window(const Pool& pool, const Visitor& visit) {
  const int64_t count = pool.pooled().count();
  for (int64_t position = 0; position < count; ++position) {
    const int64_t column = position / pool.channels % pool.columns.windows;
    const int64_t line = position / pool.channels / pool.columns.windows;
    const int64_t row = line % pool.rows.windows;
    const int64_t top = line / pool.rows.windows * pool.rows.length;
    Dims places;
    for (int64_t y = pool.rows.first(row); y < pool.rows.last(row); ++y) {
      for (int64_t x = pool.columns.first(column); x < pool.columns.last(column); ++x) {
        places.push_back(((top + y) * pool.columns.length + x) * pool.channels + position % pool.channels);
      }
    }
    visit(position, places);
  }
}

int64_t winner(const Tensor& images, const Dims& places) {
  return std::ranges::max(places, {},
                          [&](int64_t at) { return std::max(kLowest, images.data<float>()[at]); });
}

DTypes pool_dtypes(const Call& call) {
  for (int i = 0; i < call.size(); ++i) call.require_dtype(i, DType::kFloat32);
  return {DType::kFloat32};
}

void pool_reference(const Attributes& attributes, Operands operands, Results results) {
  const Pool pool = Pool::of(operands[0].shape(), attributes);
  const float* images = operands[0].data<float>();
  for_each_window(pool, [&](int64_t position, const Dims& places) {
    double sum = 0;
    for (const int64_t place : places) sum += images[place];
    results[0].data<float>()[position] = pool.pooling == Pooling::kMaximum
                                             ? std::max(kLowest, images[winner(operands[0], places)])
                                             : static_cast<float>(sum / static_cast<double>(places.size()));
  });
}

Shapes gradient_shapes(const Shape& images, const Shape& cotangent, const Attributes& attributes) {
  const Shape pooled = Pool::of(images, attributes).pooled();
  require(cotangent == pooled, "the images ", images, " need a gradient of shape ", pooled, ", not ",
          cotangent);
  return {images};
}

// Serves both gradients: the cotangent is the last operand.
void gradient_reference(const Attributes& attributes, Operands operands, Results results) {
  std::vector<double> sums(results[0].count());
  for_each_window(Pool::of(results[0].shape(), attributes), [&](int64_t position, const Dims& places) {
    const Dims takers = operands.size() == 1 ? places : Dims{winner(operands[0], places)};
    for (const int64_t place : takers) {
      sums[place] += operands.back().number(position) / static_cast<double>(takers.size());
    }
  });
  std::ranges::transform(sums, results[0].data<float>(), [](double sum) { return static_cast<float>(sum); });
}

Shapes tangent_shapes(const Call& call) {
  require(call.shape(1) == call.shape(0), "the shapes ", call.shape(0), " and ", call.shape(1),
          " must be equal");
  return {Pool::of(call.shape(0), call.attributes()).pooled()};
}

void tangent_reference(const Attributes& attributes, Operands operands, Results results) {
  for_each_window(Pool::of(operands[0].shape(), attributes), [&](int64_t position, const Dims& places) {
    results[0].data<float>()[position] = operands[1].data<float>()[winner(operands[0], places)];
  });
}

DTypes average_gradient_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  return moves_first_operand<1>(call);
}

Values lower_average_gradient(Builder& builder, const Call& call) {
  return builder.add_all(kSpreadAverage, {call[0]},
                         {{"pooling", Pooling::kAverage},
                          {"sizes", call.get<Dims>("sizes")},
                          {"strides", call.get<Dims>("strides")},
                          {"paddings", call.get<Dims>("paddings")},
                          {"shape", builder.evaluate_vector(call[1])}});
}

void pool_gradient(Pullback& node) {
  node.give(0, node.get<Pooling>("pooling") == Pooling::kMaximum
                   ? call(kMaxPoolGradient, {node[0], node.cotangent()}, node.attributes())
                   : call(kAveragePoolGradient, {node.cotangent(), shape_of(node[0])}, node.attributes()));
}

// The images only choose the places, so they get nothing.
template <const Op& kAdjoint>
void apply_adjoint_at_maxima(Pullback& node) {
  if (node.wants(1)) node.give(1, call(kAdjoint, {node[0], node.cotangent()}, node.attributes()));
}

void average_cotangent(Pullback& node) {
  Attributes attributes = node.attributes();
  attributes.set({"pooling", Pooling::kAverage});
  node.give(0, call(kPool, node.cotangent(), attributes));
}

}  // namespace

Pool Pool::of(const Shape& images, const Attributes& attributes) {
  require(images.rank() == 4, "the images ", images, " must have 4 axes");
  images.count();  // Refuses a negative size.
  return {attributes.get<Pooling>("pooling"), images[0], images[3], axis_of(images, attributes, 0),
          axis_of(images, attributes, 1)};
}

const Op kPool = {
    .name = "pool",
    .operands = 1,
    .dtypes = pool_dtypes,
    .shapes = [](const Call& call) { return Shapes{Pool::of(call.shape(0), call.attributes()).pooled()}; },
    .reference = pool_reference,
    .gradient = pool_gradient,
};

const Op kMaxPoolGradient = {
    .name = "max_pool_gradient",
    .operands = 2,
    .dtypes = pool_dtypes,
    .shapes =
        [](const Call& call) { return gradient_shapes(call.shape(0), call.shape(1), call.attributes()); },
    .reference = gradient_reference,
    .gradient = apply_adjoint_at_maxima<kMaxPoolTangent>,
};

const Op kMaxPoolTangent = {
    .name = "max_pool_tangent",
    .operands = 2,
    .dtypes = pool_dtypes,
    .shapes = tangent_shapes,
    .reference = tangent_reference,
    .gradient = apply_adjoint_at_maxima<kMaxPoolGradient>,
};

const Op kAveragePoolGradient = {
    .name = "average_pool_gradient",
    .operands = 2,
    .static_operands = 1,
    .dtypes = average_gradient_dtypes,
    .lower = lower_average_gradient,
    .gradient = average_cotangent,
};

const Op kSpreadAverage = {
    .name = "spread_average",
    .operands = 1,
    .dtypes = pool_dtypes,
    .shapes =
        [](const Call& call) {
          return gradient_shapes(call.get<Shape>("shape"), call.shape(0), call.attributes());
        },
    .reference = gradient_reference,
};

}  // namespace wootz::ir

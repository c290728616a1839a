#include "ir/ops/blocks.h"

#include "base/error.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// Sees `x` as `parts`, permutes those axes, and sees the result as `shape`.
Value regroup(Builder& builder, Value x, const Shape& parts, const Dims& permutation, const Shape& shape) {
  return alias(builder, builder.add(kTranspose, {alias(builder, x, parts), builder.indices(permutation)}),
               shape);
}

struct Blocks {
  Blocks(Builder& builder, const Call& call) : sizes(builder.evaluate_vector(call[1])) {
    const Shape shape = call.shape(0);
    require(shape.rank() > sizes.rank() && std::ranges::all_of(sizes, [](int64_t size) { return size > 0; }),
            "the block ", sizes, " does not fit the input ", shape);
    require(call.shape(2) == Shape{sizes.rank(), 2}, "the margins for the block ", sizes,
            " must be of shape [", sizes.rank(), ",2], not ", call.shape(2));
    margins = Dims{0, 0} + builder.evaluate_indices(call[2]) + Dims(2 * (shape.rank() - sizes.rank() - 1), 0);
    rest = shape.slice(sizes.rank() + 1, shape.rank());
  }

  Dims sizes;
  Dims margins;  // Two for each axis of the input.
  Shape rest;
};

Values lower_space_to_batch(Builder& builder, const Call& call) {
  const Blocks blocks(builder, call);
  const int64_t count = blocks.sizes.rank();
  const Value paddings = builder.constant(Tensor::of<int64_t>({call.shape(0).rank(), 2}, blocks.margins));
  const Value padded = builder.add(kPad, {call[0], builder.scalar(call.dtype(0), 0), paddings});
  const Shape from = builder.shape(padded);
  Shape parts = {from[0]};
  Shape shape = {(blocks.sizes + parts).count()};
  Dims within;
  Dims across = {0};
  for (int64_t axis = 0; axis < count; ++axis) {
    require(from[1 + axis] % blocks.sizes[axis] == 0, "the block ", blocks.sizes,
            " does not divide the padded input ", from);
    shape.push_back(from[1 + axis] / blocks.sizes[axis]);
    parts = parts + Shape{shape.back(), blocks.sizes[axis]};
    across.push_back(1 + 2 * axis);
    within.push_back(2 + 2 * axis);
  }
  return {regroup(builder, padded, parts + Shape{blocks.rest.count()}, within + across + Dims{1 + 2 * count},
                  shape + blocks.rest)};
}

Values lower_batch_to_space(Builder& builder, const Call& call) {
  const Blocks blocks(builder, call);
  const int64_t count = blocks.sizes.rank();
  const Shape from = call.shape(0);
  require(from[0] % blocks.sizes.count() == 0, "the block ", blocks.sizes, " does not divide the batch of ",
          from);
  Shape shape = {from[0] / blocks.sizes.count()};
  const Shape parts = blocks.sizes + shape + from.slice(1, 1 + count) + Shape{blocks.rest.count()};
  Dims permutation = {count};
  for (int64_t axis = 0; axis < count; ++axis) {
    permutation = permutation + Dims{count + 1 + axis, axis};
    shape.push_back(Shape{from[1 + axis], blocks.sizes[axis]}.count());
  }
  shape = shape + blocks.rest;
  const Value whole = regroup(builder, call[0], parts, permutation + Dims{1 + 2 * count}, shape);
  Dims begin;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    begin.push_back(blocks.margins[2 * axis]);
    const int64_t end = blocks.margins[2 * axis + 1];
    require(std::min(begin.back(), end) >= 0 && end <= shape[axis] - begin.back(), "cannot crop ",
            begin.back(), " and ", end, " from a length of ", shape[axis]);
    shape[axis] -= begin.back() + end;
  }
  return {builder.add(kSlice, {whole, builder.indices(begin), builder.indices(shape)})};
}

int64_t checked_side(const Call& call) {
  const auto side = call.get<int64_t>("block");
  require(call.shape(0).rank() == 4, "the images ", call.shape(0), " must have 4 axes");
  require(side > 0, "the block's side ", side, " must be positive");
  return side;
}

Values lower_space_to_depth(Builder& builder, const Call& call) {
  const int64_t side = checked_side(call);
  const Shape from = call.shape(0);
  require(from[1] % side == 0 && from[2] % side == 0, "blocks of side ", side, " do not tile the images ",
          from);
  return {regroup(builder, call[0], {from[0] * (from[1] / side), side, from[2] / side, side, from[3]},
                  {0, 2, 1, 3, 4},
                  {from[0], from[1] / side, from[2] / side, Shape{side, side, from[3]}.count()})};
}

Values lower_depth_to_space(Builder& builder, const Call& call) {
  const int64_t side = checked_side(call);
  const int64_t area = Shape{side, side}.count();
  const Shape from = call.shape(0);
  require(from[3] % area == 0, "the channels of ", from, " do not fill blocks of side ", side);
  return {regroup(builder, call[0], {from.count(0, 2), from[2], side, from[3] / side}, {0, 2, 1, 3},
                  {from[0], from[1] * side, from[2] * side, from[3] / area})};
}

template <int kStaticOperands, const Op& kInverse>
constexpr Op composite(std::string_view name, Values (*lower)(Builder&, const Call&)) {
  return {.name = name,
          .operands = 1 + kStaticOperands,
          .static_operands = kStaticOperands,
          .dtypes = moves_first_operand<kStaticOperands>,
          .lower = lower,
          .gradient = apply_adjoint<kInverse>};
}

}  // namespace

const Op kSpaceToBatch = composite<2, kBatchToSpace>("space_to_batch", lower_space_to_batch);
const Op kBatchToSpace = composite<2, kSpaceToBatch>("batch_to_space", lower_batch_to_space);
const Op kSpaceToDepth = composite<0, kDepthToSpace>("space_to_depth", lower_space_to_depth);
const Op kDepthToSpace = composite<0, kSpaceToDepth>("depth_to_space", lower_depth_to_space);

}  // namespace wootz::ir

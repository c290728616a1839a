#include "ir/ops/layout.h"

#include "base/error.h"
#include "ir/ops/indexing.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

Values lower_reshape(Builder& builder, const Call& call) {
  const Shape from = call.shape(0);
  require(call.shape(1).rank() <= 1, "the new shape must be a vector, not of shape ", call.shape(1));
  const Shape requested = builder.evaluate_indices(call[1]);
  Shape shape = requested;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    require(std::ranges::count(shape, -1) == 1, "only one size may be -1, but the shape is ", requested);
    // An empty tensor keeps the product of its other sizes, so that [0,6] can become [0,-1,2].
    const bool keeps_empty = std::ranges::count(shape, 0) > 0;
    const auto product = [&](Shape sizes) {
      if (keeps_empty) std::erase(sizes, 0);
      return sizes.count();
    };
    *open = 1;
    require(product(from) % product(shape) == 0, "the input ", from, " has ", from.count(),
            " values, but the requested shape ", requested, " needs a multiple of ", product(shape));
    *open = product(from) / product(shape);
  }
  return {alias(builder, call[0], shape)};
}

Values lower_expand_dims(Builder& builder, const Call& call) {
  Shape shape = call.shape(0);
  shape.insert(shape.begin() + normalize_axis(builder.evaluate_index(call[1]), shape.rank() + 1), 1);
  return {alias(builder, call[0], shape)};
}

Values lower_squeeze(Builder& builder, const Call& call) {
  constexpr int64_t kDropped = -1;
  const Shape from = call.shape(0);
  const Dims axes = builder.evaluate_indices(call[1]);
  Shape shape = from;
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, from.rank());
    require(from[axis] == 1, "cannot squeeze axis ", axis, " of ", from, ": its size is not 1");
    shape[axis] = kDropped;
  }
  std::erase(shape, axes.empty() ? 1 : kDropped);
  return {alias(builder, call[0], shape)};
}

Values lower_transpose(Builder& builder, const Call& call) {
  const Window whole = Window::whole(call.shape(0));
  const Dims permutation = builder.evaluate_vector(call[1]);
  require(permutation.rank() == whole.shape.rank(), permutation, " does not permute the axes of ",
          whole.shape);
  Window window;
  std::vector<bool> seen(permutation.size());
  for (const int64_t given : permutation) {
    const int64_t axis = normalize_axis(given, permutation.rank());
    require(!seen[axis], permutation, " does not permute the axes of ", whole.shape);
    seen[axis] = true;
    window.shape.push_back(whole.shape[axis]);
    window.strides.push_back(whole.strides[axis]);
  }
  return {read_window(builder, call[0], window)};
}

Values lower_reverse(Builder& builder, const Call& call) {
  Window window = Window::whole(call.shape(0));
  if (window.shape.count() <= 1) return {call[0]};
  const Dims axes = builder.evaluate_vector(call[1]);
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, window.shape.rank());
    require(window.strides[axis] > 0, "the axes ", axes, " name axis ", axis, " more than once");
    window.offset += (window.shape[axis] - 1) * window.strides[axis];
    window.strides[axis] *= -1;
  }
  return {read_window(builder, call[0], window)};
}

Values lower_broadcast_to(Builder& builder, const Call& call) {
  return {broadcast(builder, call[0], builder.evaluate_indices(call[1]))};
}

Values lower_tile(Builder& builder, const Call& call) {
  const Window whole = Window::whole(call.shape(0));
  const Dims multiples = builder.evaluate_vector(call[1]);
  require(multiples.rank() == whole.shape.rank(), "the multiples ", multiples, " do not fit the input ",
          whole.shape);
  Window window;
  Shape shape;
  for (int64_t axis = 0; axis < multiples.rank(); ++axis) {
    const Shape pair = {multiples[axis], whole.shape[axis]};
    window.shape = window.shape + pair;
    window.strides = window.strides + Dims{0, whole.strides[axis]};
    shape.push_back(pair.count());
  }
  return {alias(builder, read_window(builder, call[0], window), shape)};
}

Values lower_pad(Builder& builder, const Call& call) {
  const Shape from = call.shape(0);
  require(call.shape(2) == Shape{from.rank(), 2}, "the paddings of ", from, " must be of shape [",
          from.rank(), ",2], not ", call.shape(2));
  const Dims paddings = builder.evaluate_indices(call[2]);
  for (const int64_t padding : paddings) {
    require(0 <= padding && padding <= kMaxCount, "the paddings ", paddings, " must be in [0, 2^46]");
  }
  Shape shape = from;
  for (int64_t axis = 0; axis < from.rank(); ++axis)
    shape[axis] += paddings[2 * axis] + paddings[2 * axis + 1];
  shape.count();  // Refuses a shape past the limits before its strides overflow.
  Window window{from, row_major_strides(shape), 0};
  for (int64_t axis = 0; axis < from.rank(); ++axis)
    window.offset += paddings[2 * axis] * window.strides[axis];
  return {embed(builder, call[0], call[1], window, shape)};
}

Values lower_concat(Builder& builder, const Call& call) {
  const int parts = call.size() - 1;
  const Shape first = call.shape(0);
  const int64_t axis = normalize_axis(builder.evaluate_index(call[parts]), first.rank());
  Shape shape = first;
  shape[axis] = 0;
  Values matrices;
  for (int i = 0; i < parts; ++i) {
    const Shape part = call.shape(i);
    require(part.rank() == first.rank() && part.slice(0, axis) == first.slice(0, axis) &&
                part.slice(axis + 1, part.rank()) == first.slice(axis + 1, first.rank()),
            "the shapes ", first, " and ", part, " may differ only on axis ", axis);
    shape[axis] += part[axis];
    matrices.push_back(alias(builder, call[i], {part.count(0, axis), part.count(axis, part.rank())}));
  }
  return {alias(builder, parts == 1 ? call[0] : builder.add(kJoin, matrices), shape)};
}

// The type rule of ops whose operands, but for a last static one, have one type.
DTypes merges_operands(const Call& call) {
  for (int i = 1; i < call.size() - 1; ++i) call.require_dtype(i, call.dtype(0));
  return moves_first_operand<1>(call);
}

void reshape_gradient(Pullback& node) { node.give(0, reshaped_like(node[0], node.cotangent())); }

void transpose_gradient(Pullback& node) {
  const Term places = compute(Function::kFloorModulo, {cast(node[1], DType::kInt64), rank_of(node[0])});
  const Term inverse = call(kStitch, {axes_of(node[0], 0, 0), places});
  node.give(0, call(kTranspose, {node.cotangent(), inverse}));
}

void broadcast_gradient(Pullback& node) { node.give(0, summed_like(node[0], node.cotangent())); }

// Each axis of the result is the multiples, and then the axis of x.
void tile_gradient(Pullback& node) {
  const Term x = node[0];
  const Term pairs =
      concatenate({expand_dims(cast(node[1], DType::kInt64), 1), expand_dims(shape_of(x), 1)}, 1);
  const Term copies = call(kReshape, {node.cotangent(), reshape(pairs, {-1})});
  node.give(0, reduce(Function::kAdd, copies, axes_of(x, 0, 0) * 2));
}

void pad_gradient(Pullback& node) {
  const Term x = node[0];
  const Term before = call(kGather, {node[2], x.index(0), x.index(1)}, {{"batch_dims", 0}});
  node.give(0, call(kSlice, {node.cotangent(), before, shape_of(x)}));
  if (!node.wants(1)) return;
  const Term margins = call(kPad, {filled_like(x, 0), x.like(1), node[2]});
  node.give(1, summed_like(node[1], node.cotangent() * margins));
}

void concat_gradient(Pullback& node) {
  const int count = node.size() - 1;
  Terms sizes;
  for (int i = 0; i < count; ++i) sizes.push_back(size_along(node[i], node[count]));
  const Terms parts =
      call_all(kSplit, {node.cotangent(), concatenate(sizes, 0), node[count]}, {{"parts", count}});
  for (int i = 0; i < count; ++i) node.give(i, parts[i]);
}

constexpr Op rearrangement(std::string_view name, Values (*lower)(Builder&, const Call&),
                           void (*gradient)(Pullback&), int operands = 2) {
  return {.name = name,
          .operands = operands,
          .static_operands = 1,
          .dtypes = merges_operands,
          .lower = lower,
          .gradient = gradient};
}

}  // namespace

const Op kReshape = rearrangement("reshape", lower_reshape, reshape_gradient);
const Op kExpandDims = rearrangement("expand_dims", lower_expand_dims, reshape_gradient);
const Op kSqueeze = rearrangement("squeeze", lower_squeeze, reshape_gradient);
const Op kTranspose = rearrangement("transpose", lower_transpose, transpose_gradient);
const Op kReverse = rearrangement("reverse", lower_reverse, apply_adjoint<kReverse>);
const Op kBroadcastTo = rearrangement("broadcast_to", lower_broadcast_to, broadcast_gradient);
const Op kTile = rearrangement("tile", lower_tile, tile_gradient);
const Op kPad = rearrangement("pad", lower_pad, pad_gradient, 3);
const Op kConcat = rearrangement("concat", lower_concat, concat_gradient, Op::kVariadic);

}  // namespace wootz::ir

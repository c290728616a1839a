#include "ir/ops/indexing.h"

#include "base/error.h"
#include "base/free_memory.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// The type rule of (data, indices...).
DTypes indexed_dtypes(const Call& call) {
  for (int i = 1; i < call.size(); ++i) call.require_index(i);
  return {call.dtype(0)};
}

DTypes summed_dtypes(const Call& call) {
  require(is_number(call.dtype(0)), "there is no sum of ", call.dtype(0));
  return indexed_dtypes(call);
}

// The sizes of a gather, whose axis is the call's last operand.
struct Gathering {
  Gathering(Builder& builder, const Call& call, const Shape& table) {
    const Shape ids = call.shape(1);
    const auto given = call.get<int64_t>("batch_dims");
    const int64_t batch_dims = given < 0 ? given + ids.rank() : given;
    const int64_t axis = normalize_axis(builder.evaluate_index(call[call.size() - 1]), table.rank());
    require(0 <= batch_dims && batch_dims <= std::min(axis, ids.rank()) &&
                table.slice(0, batch_dims) == ids.slice(0, batch_dims),
            "the table ", table, " and the indices ", ids, " do not share ", given, " axes before axis ",
            axis);
    blocks = {table.count(0, batch_dims), table.count(batch_dims, axis), table[axis],
              table.count(axis + 1, table.rank())};
    picks = ids.count(batch_dims, ids.rank());
    result = table.slice(0, axis) + ids.slice(batch_dims, ids.rank()) + table.slice(axis + 1, table.rank());
  }

  Shape blocks;   // The table, as kTake sees it.
  int64_t picks;  // For each item of the batch.
  Shape result;
};

Values lower_gather(Builder& builder, const Call& call) {
  const Gathering sizes(builder, call, call.shape(0));
  return {alias(builder, builder.add(kTake, {alias(builder, call[0], sizes.blocks), call[1]}), sizes.result)};
}

// One scatter of rows serves all: the axis moves next to the batch, and each item has its own range of ids.
Values lower_gather_gradient(Builder& builder, const Call& call) {
  const Shape table = builder.evaluate_vector(call[2]);
  const int64_t count = table.count();
  const Gathering sizes(builder, call, table);
  require(call.shape(0) == sizes.result, "the result ", sizes.result, " has a gradient of shape ",
          call.shape(0));
  if (count == 0) return {broadcast(builder, builder.scalar(call.dtype(0), 0), table)};
  const auto swapped = [&](Value x, const Shape& shape) {
    return builder.add(kTranspose, {alias(builder, x, shape), builder.indices({0, 2, 1, 3})});
  };
  const int64_t batch = sizes.blocks[0], outer = sizes.blocks[1], length = sizes.blocks[2],
                inner = sizes.blocks[3];
  Value ids = call[1];
  if (batch > 1) {
    // Looking an id up also checks it, so that none strays into another item's range.
    const Value places =
        builder.add(kRange, {builder.index(0), builder.index(batch * length), builder.index(1)});
    ids = builder.add(kTake, {alias(builder, places, {batch, 1, length, 1}), ids});
  }
  const Value rows = alias(builder, swapped(call[0], {batch, outer, sizes.picks, inner}),
                           {batch * sizes.picks, outer * inner});
  const Value sums = builder.add(kScatterAdd, {rows, ids}, {{"segments", batch * length}});
  return {alias(builder, swapped(sums, {batch, length, outer, inner}), table)};
}

Shapes take_shapes(const Call& call) {
  const Shape table = call.shape(0);
  const int64_t ids = call.shape(1).count();
  require(table.rank() == 4 && (table[0] == 0 ? ids == 0 : ids % table[0] == 0), "the table ", table,
          " does not fit the indices ", call.shape(1));
  return {{table[0], table[1], ids / std::max<int64_t>(table[0], 1), table[3]}};
}

void take_reference(const Attributes&, Operands operands, Results results) {
  if (results[0].count() == 0) return;
  const Shape& table = operands[0].shape();
  const Dims ids = operands[1].indices();
  const int64_t picks = results[0].shape()[2];
  const int64_t row_bytes = table[3] * size_of(operands[0].dtype());
  for (int64_t row = 0; row < table[0] * table[1] * picks; ++row) {
    const int64_t block = row / picks;
    const int64_t position = block / table[1] * picks + row % picks;
    const int64_t id = ids[position];
    if (id < 0 || id >= table[2]) reject_id("indices", operands[1].shape(), position, id, table[2]);
    std::copy_n(operands[0].data() + (block * table[2] + id) * row_bytes, row_bytes,
                results[0].data() + row * row_bytes);
  }
}

Values lower_segment_sum(Builder& builder, const Call& call) {
  const Shape values = call.shape(0);
  const Shape ids = call.shape(1);
  require(ids.rank() <= values.rank() && values.slice(0, ids.rank()) == ids, "the values ", values,
          " do not start with the shape of the ids ", ids);
  const int64_t segments = builder.evaluate_index(call[2]);
  const Shape row = values.slice(ids.rank(), values.rank());
  const Value sums = builder.add(kScatterAdd, {alias(builder, call[0], {ids.count(), row.count()}), call[1]},
                                 {{"segments", segments}});
  return {alias(builder, sums, Shape{segments} + row)};
}

Shapes scatter_shapes(const Call& call) {
  const Shape values = call.shape(0);
  require(values.rank() == 2 && values[0] == call.shape(1).count(), "the values ", values,
          " do not fit the ids ", call.shape(1));
  return {{call.get<int64_t>("segments"), values[1]}};
}

void scatter_reference(const Attributes&, Operands operands, Results results) {
  if (operands[0].count() == 0 && results[0].count() == 0) return;
  const Dims ids = operands[1].indices();
  const int64_t segments = results[0].shape()[0];
  const int64_t inner = results[0].shape()[1];
  visit_dtype(results[0].dtype(), [&]<typename T>(T) {
    std::vector<Wide<T>> sums(results[0].count());
    for (int64_t i = 0; i < ids.rank(); ++i) {
      if (ids[i] >= segments) reject_id("segment_ids", operands[1].shape(), i, ids[i], segments);
      for (int64_t j = 0; j < inner && ids[i] >= 0; ++j) {
        Wide<T>& sum = sums[ids[i] * inner + j];
        sum = evaluate(Function::kAdd, sum, static_cast<Wide<T>>(operands[0].data<T>()[i * inner + j]));
      }
    }
    std::ranges::transform(sums, results[0].data<T>(), [](Wide<T> sum) { return static_cast<T>(sum); });
  });
}

// An uninitialised table that is filled while compiling, and whose size a single number may decide.
Tensor make_table(DType dtype, const Shape& shape) {
  require_free_memory(shape.count() * size_of(dtype));
  return {dtype, shape};
}

// A table as rows, one for each place that some coordinates could name.
struct Lookup {
  Lookup(Builder& builder, const Shape& table, Value coordinates) {
    const Shape given = builder.shape(coordinates);
    require(!table.empty() && !given.empty() && given.back() <= table.rank(), "the indices ", given,
            " do not fit the table ", table);
    const int64_t axes = given.back();
    const Shape picks = given.slice(0, given.rank() - 1);
    rows = {table.count(0, axes), table.count(axes, table.rank())};
    parts = picks + table.slice(axes, table.rank());
    const DType dtype = std::in_range<int32_t>(rows[0]) ? DType::kInt32 : DType::kInt64;
    ids = broadcast(builder, builder.scalar(dtype, 0), picks);
    // Looking up each coordinate's share of the id also checks it.
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t stride = table.count(axis + 1, axes);
      const Tensor shares = make_table(dtype, {1, 1, table[axis], 1});
      visit_dtype(dtype, [&]<typename T>(T) {
        for (int64_t i = 0; i < shares.count(); ++i) shares.data<T>()[i] = static_cast<T>(i * stride);
      });
      const Value along =
          read_window(builder, coordinates, {picks, row_major_strides(given).slice(0, picks.rank()), axis});
      const Value share = builder.add(kTake, {builder.constant(shares), along});
      ids = apply(builder, Function::kAdd, {ids, alias(builder, share, picks)});
    }
  }

  Shape rows;
  Shape parts;  // Of all that the coordinates name.
  Value ids;
};

Values lower_gather_at(Builder& builder, const Call& call) {
  const Lookup lookup(builder, call.shape(0), call[1]);
  const Value table = alias(builder, call[0], Shape{1, 1} + lookup.rows);
  return {alias(builder, builder.add(kTake, {table, lookup.ids}), lookup.parts)};
}

Values lower_scatter_at(Builder& builder, const Call& call) {
  const Shape shape = builder.evaluate_vector(call[2]);
  // A vector of indices holds one coordinate for each value.
  const Shape given = call.shape(1).rank() == 1 ? call.shape(1) + Shape{1} : call.shape(1);
  const Lookup lookup(builder, shape, alias(builder, call[1], given));
  require(call.shape(0) == lookup.parts, "the indices ", call.shape(1), " into ", shape,
          " need values of shape ", lookup.parts, ", not ", call.shape(0));
  const Value values = alias(builder, call[0], {builder.graph().count(lookup.ids), lookup.rows[1]});
  return {
      alias(builder, builder.add(kScatterAdd, {values, lookup.ids}, {{"segments", lookup.rows[0]}}), shape)};
}

DTypes one_hot_dtypes(const Call& call) {
  call.require_index(0);
  call.require_dtype(2, call.dtype(1));
  call.require_index(3);
  require(info(Function::kSelect).accepts(call.dtype(1)), "there is no one-hot tensor of ", call.dtype(1));
  return {call.dtype(1)};
}

Values lower_one_hot(Builder& builder, const Call& call) {
  require(call.shape(1).empty() && call.shape(2).empty(), "the values for on and off must be scalars, not ",
          call.shape(1), " and ", call.shape(2));
  const int64_t depth = builder.evaluate_index(call[3]);
  require(depth >= 0, "the depth ", depth, " must not be negative");
  Shape shape = call.shape(0);
  const int64_t axis = normalize_axis(call.get<int64_t>("axis"), shape.rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  const auto number = [&](int64_t value) {
    return builder.constant(Tensor::of_indices(call.dtype(0), {}, {value}));
  };
  const Value classes = alias(builder, builder.add(kRange, {number(0), number(depth), number(1)}),
                              Shape{depth} + Shape(shape.rank() - axis - 1, 1));
  const Value hot = apply(builder, Function::kEqual, {alias(builder, call[0], shape), classes});
  return {apply(builder, Function::kSelect, {hot, call[1], call[2]})};
}

Values lower_stitch(Builder& builder, const Call& call) {
  const Shape values = call.shape(0);
  const Dims ids = builder.evaluate_vector(call[1]);
  require(!values.empty() && values[0] == ids.rank(), "the values ", values, " do not fit ", ids.rank(),
          " ids");
  int64_t rows = 0;
  for (int64_t i = 0; i < ids.rank(); ++i) {
    if (!std::in_range<int32_t>(ids[i]) || ids[i] < 0)
      reject_id("indices", {ids.rank()}, i, ids[i], INT32_MAX);
    rows = std::max(rows, ids[i] + 1);
  }
  const Tensor sources = make_table(DType::kInt64, {rows});
  std::ranges::fill(sources.values<int64_t>(), ids.rank());  // The row after the values' last holds zeros.
  for (int64_t i = 0; i < ids.rank(); ++i) sources.data<int64_t>()[ids[i]] = i;
  Shape padded = values;
  ++padded[0];
  const Value table =
      embed(builder, call[0], builder.scalar(call.dtype(0), 0), Window::whole(values), padded);
  return {builder.add(kGather, {table, builder.constant(sources), builder.index(0)}, {{"batch_dims", 0}})};
}

Term rows_at(Term table, Term ids) { return call(kGather, {table, ids, ids.index(0)}, {{"batch_dims", 0}}); }

void gather_gradient(Pullback& node) {
  node.give(
      0, call(kGatherGradient, {node.cotangent(), node[1], shape_of(node[0]), node[2]}, node.attributes()));
}

void gather_gradient_gradient(Pullback& node) {
  node.give(0, call(kGather, {node.cotangent(), node[1], node[3]}, node.attributes()));
}

// The values that were dropped read a row of zeros, before the others.
void segment_sum_gradient(Pullback& node) {
  const Term dy = node.cotangent();
  const Term zeros = filled_like(reduce(Function::kAdd, dy, dy.index(0), true), 0);
  const Term ids = compute(Function::kMaximum, {node[1] + 1, node[1].like(0)});
  node.give(0, rows_at(concatenate({zeros, dy}, 0), ids));
}

// These two ops read a vector of coordinates in different ways, so neither gives the other one.
void gather_at_gradient(Pullback& node) {
  node.give(0,
            call(kScatterAt, {expand_dims(node.cotangent(), 0), expand_dims(node[1], 0), shape_of(node[0])}));
}

void scatter_at_gradient(Pullback& node) {
  const Term given = shape_of(node[1]);
  const Term rank = compute(Function::kMaximum, {shape_of(given), given.like(2)});
  const Term shape = call(kSlice, {concatenate({given, given.indices({1})}, 0), given.indices({0}), rank});
  node.give(0, call(kGatherAt, {node.cotangent(), call(kReshape, {node[1], shape})}));
}

void one_hot_gradient(Pullback& node) {
  for (const int operand : {1, 2}) {
    if (!node.wants(operand)) continue;
    Terms operands = node.operands();
    operands[operand] = node[1].like(1);
    operands[3 - operand] = node[1].like(0);
    node.give(operand,
              summed_like(node[operand], node.cotangent() * call(kOneHot, operands, node.attributes())));
  }
}

void stitch_gradient(Pullback& node) {
  const Term ids = node[1];
  const Term positions = call(kRange, {ids.index(0), count_of(ids), ids.index(1)});
  const Term has_won = compute(Function::kEqual, {rows_at(call(kStitch, {positions, ids}), ids), positions});
  node.give(0, call(kSelectRows, {has_won, rows_at(node.cotangent(), ids), filled_like(node[0], 0)}));
}

}  // namespace

void reject_id(const char* name, const Shape& shape, int64_t position, int64_t id, int64_t limit) {
  Dims index(shape.size());
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  fail(ErrorCode::kInvalidArgument, name, shape.empty() ? "" : text(index), " = ", id, " is not in [0, ",
       limit, ")");
}

const Op kGather = {.name = "gather",
                    .operands = 3,
                    .static_operands = 1,
                    .dtypes = indexed_dtypes,
                    .lower = lower_gather,
                    .gradient = gather_gradient};

const Op kGatherGradient = {.name = "gather_gradient",
                            .operands = 4,
                            .static_operands = 2,
                            .dtypes = summed_dtypes,
                            .lower = lower_gather_gradient,
                            .gradient = gather_gradient_gradient};

const Op kSegmentSum = {.name = "segment_sum",
                        .operands = 3,
                        .static_operands = 1,
                        .dtypes = summed_dtypes,
                        .lower = lower_segment_sum,
                        .gradient = segment_sum_gradient};

const Op kGatherAt = {.name = "gather_at",
                      .operands = 2,
                      .dtypes = indexed_dtypes,
                      .lower = lower_gather_at,
                      .gradient = gather_at_gradient};

const Op kScatterAt = {.name = "scatter_at",
                       .operands = 3,
                       .static_operands = 1,
                       .dtypes = summed_dtypes,
                       .lower = lower_scatter_at,
                       .gradient = scatter_at_gradient};

const Op kOneHot = {.name = "one_hot",
                    .operands = 4,
                    .static_operands = 1,
                    .dtypes = one_hot_dtypes,
                    .lower = lower_one_hot,
                    .gradient = one_hot_gradient};

const Op kStitch = {.name = "stitch",
                    .operands = 2,
                    .static_operands = 1,
                    .dtypes = indexed_dtypes,
                    .lower = lower_stitch,
                    .gradient = stitch_gradient};

const Op kTake = {.name = "take",
                  .operands = 2,
                  .dtypes = indexed_dtypes,
                  .shapes = take_shapes,
                  .reference = take_reference};

const Op kScatterAdd = {
    .name = "scatter_add",
    .operands = 2,
    .dtypes = summed_dtypes,
    .shapes = scatter_shapes,
    .reference = scatter_reference,
};

}  // namespace wootz::ir

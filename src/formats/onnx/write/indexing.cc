// Ops that follow ids, and those on diagonals.

#include "ir/ops/indexing.h"

#include "formats/onnx/write/rules.h"
#include "ir/ops/diagonals.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/slicing.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

// ONNX itself counts negative ids from the end, so nodes that do just that can go.
Value unwrapped(const Value& ids, const Value& length) {
  Graph& graph = *ids.graph;
  const Node* choice = graph.producer(ids.slot, "Where");
  if (choice == nullptr) return ids;
  const int given = choice->inputs[2];
  const auto applies = [&](int slot, const char* op, const Value& number) {
    const Node* node = graph.producer(slot, op);
    return node != nullptr && node->inputs == std::vector{given, cast(number, ids.dtype()).slot};
  };
  const bool wraps =
      applies(choice->inputs[0], "Less", index(ids, 0)) && applies(choice->inputs[1], "Add", length);
  return wraps ? graph.value_of(given).viewed(ids.order) : ids;
}

Values take(const Call& call) {
  const Value& x = call[0];
  const int64_t axis = axis_of(call[2], x.rank());
  const Value ids = unwrapped(call[1], size_of(x, axis));
  auto batch = call.get<int64_t>("batch_dims");
  if (batch < 0) batch += ids.rank();
  require(0 <= batch && batch <= std::min(axis, ids.rank()), "its batch axes do not fit");
  const auto around = [](const Value& table, int64_t place, const Sizes& middle) {
    return part_of(table.shape(), 0, place) + middle + part_of(table.shape(), place + 1, table.rank());
  };
  if (batch > 0) {
    const Value table = moved(x, axis, batch);
    const Value taken =
        emit("GatherND", {table, unsqueeze(cast(ids, DType::kInt64), ids.rank())},
             around(table, batch, part_of(ids.shape(), batch, ids.rank())), {{"batch_dims", batch}});
    const int64_t skipped = ids.rank() + axis - batch;
    return {transposed(taken, counting(0, batch) + counting(ids.rank(), skipped) +
                                  counting(batch, ids.rank()) + counting(skipped, taken.rank()))};
  }
  if (ids.rank() > 1) return {emit("Gather", {x, ids}, around(x, axis, ids.shape()), {{"axis", axis}})};
  const Value taken = emit("Gather", {x.stored(), ids}, around(x.stored(), x.order[axis], ids.shape()),
                           {{"axis", x.order[axis]}});
  return {taken.viewed(ids.rank() == 0 ? order_without(x, {axis}) : x.order)};
}

Values gather_at(const Call& call) {
  const Value& table = call[0];
  const Value& places = call[1];
  require(places.rank() > 0, "the coordinates must have an axis");
  const Size depth = places.size(places.rank() - 1);
  if (!depth.is_fixed()) refuse("its number of axes depends on a size that is not fixed");
  const Sizes shape =
      part_of(places.shape(), 0, places.rank() - 1) + part_of(table.shape(), depth.number, table.rank());
  return {emit("GatherND", {table, cast(places, DType::kInt64)}, shape)};
}

Value scatter(const Value& values, const Value& places, const Value& shape) {
  const Value zeros = expand(like(values, 0), shape);
  return emit("ScatterND", {zeros, cast(places, DType::kInt64), values}, zeros.shape(),
              {{"reduction", "add"}});
}

// Values with a negative id go to a first row, which is then dropped.
Values segment_sum(const Call& call) {
  const Value& values = call[0];
  const Value ids = cast(call[1], DType::kInt64);
  const Value one = index(ids, 1);
  const Value row = vector_of(call.graph, part_of(values.shape(), ids.rank(), values.rank()));
  const Value sums = scatter(values, unsqueeze(compute(kMaximum, {ids + one, index(ids, 0)}), ids.rank()),
                             concatenate({as_vector(call[2]) + one, row}, 0));
  return {sliced(sums, {{0, one, index(ids, kPastEnd), 1, entries_of(call[2]).at(0)}})};
}

// The derivative of an op that picks elements: `pick` shows where each came from.
Value send_back(const Value& cotangent, const Value& shape, FunctionRef<Value(const Value&)> pick) {
  const Value count = size_of(reshape(expand(like(cotangent, 0), shape), Sizes{-1}), 0);
  const Value places = reshape(pick(reshape(positions(count), Values{shape})), Sizes{-1, 1});
  return reshape(scatter(reshape(cotangent, Sizes{-1}), places, as_vector(count)), Values{shape});
}

Values gather_gradient(const Call& node) {
  return {send_back(node[0], node[2], [&](const Value& x) {
    return call(ir::kGather, {x, node[1], node[3]}, node.attributes);
  })};
}

Values strided_unslice(const Call& node) {
  return {send_back(node[0], node[1], [&](const Value& x) {
    return call(ir::kStridedSlice, {x, node[2], node[3], node[4]}, node.attributes);
  })};
}

Values mirror_pad_gradient(const Call& node) {
  const Value shape = shape_of(node[0]) - sum(cast(node[1], DType::kInt64), {1});
  return {send_back(node[0], shape, [&](const Value& x) {
    return call(ir::kMirrorPad, {x, node[1]}, node.attributes);
  })};
}

// ONNX's OneHot counts a negative id from the end.
Values one_hot(const Call& call) {
  const Value& ids = call[0];
  const int64_t axis = normalize_axis(call.get<int64_t>("axis"), ids.rank() + 1);
  const Value classes = unsqueeze(positions(as_scalar(call[3])), 1, ids.rank() - axis);
  return {select(equal(unsqueeze(cast(ids, DType::kInt64), axis), classes), call[1], call[2])};
}

Values stitch(const Call& call) {
  const Value& values = call[0];
  const Dims ids = numbers_of(call[1], "ids");
  Dims sources;  // The row after the values' last holds zeros.
  for (int64_t i = 0; i < ids.rank(); ++i) {
    require(0 <= ids[i] && ids[i] < INT32_MAX, "there is no row ", ids[i]);
    sources.resize(std::max(sources.rank(), ids[i] + 1), ids.rank());
    sources[ids[i]] = i;
  }
  const Value zeros =
      expand(like(values, 0), vector_of(call.graph, Sizes{1} + part_of(values.shape(), 1, values.rank())));
  return {gather(concatenate({values, zeros}, 0), indices(values, sources), 0)};
}

Values top_k(const Call& call) {
  const Value& x = call[0];
  const Sizes shape = part_of(x.shape(), 0, x.rank() - 1) + entries_of(call[1]);
  const Values results =
      call.graph.add("TopK", {x, as_vector(call[1])}, {{x.dtype(), shape}, {DType::kInt64, shape}});
  return {results[0], cast(results[1], DType::kInt32)};
}

// For each place of the matrices, how far above the main diagonal it is.
Value heights(const Value& x) {
  require(x.rank() >= 2, "the input must have at least 2 axes");
  return positions(size_of(x, x.rank() - 1)) - unsqueeze(positions(size_of(x, x.rank() - 2)), 1);
}

Values band(const Call& call) {
  const Value height = heights(call[0]);
  Value x = call[0];
  for (const int side : {1, 2}) {
    const Value limit = as_scalar(call[side]);
    const Value keeps_all = limit < like(limit, 0);
    if (entries_of(keeps_all) == Sizes{1}) continue;
    const Value is_near = compute(kLessEqual, {side == 1 ? compute(kNegate, {height}) : height, limit});
    x = select(keeps_all.is_constant() ? is_near : compute(kOr, {keeps_all, is_near}), x, like(x, 0));
  }
  return {x};
}

Values diagonal(const Call& call) {
  const Value& x = call[0];
  require(x.rank() >= 2, "the input must have at least 2 axes");
  const int64_t rows = x.rank() - 2;
  const Value columns = size_of(x, rows + 1);
  const Value places = positions(compute(kMinimum, {size_of(x, rows), columns})) * (columns + index(x, 1));
  return {gather(merged(x, rows, x.rank()), places, rows)};
}

Values with_diagonal(const Call& call) {
  const Value& x = call[0];
  const Value is_on_it = equal(heights(x), index(x, 0));
  const int64_t last = x.rank() - 2;
  const Value places =
      compute(kMinimum, {positions(size_of(x, last + 1)), size_of(call[1], last) - index(x, 1)});
  return {select(is_on_it, unsqueeze(gather(call[1], places, last), last), x)};
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules[&ir::kGather] = take;
  rules[&ir::kGatherAt] = gather_at;
  rules[&ir::kScatterAt] = [](const Call& call) { return Values{scatter(call[0], call[1], call[2])}; };
  rules[&ir::kSegmentSum] = segment_sum;
  rules[&ir::kGatherGradient] = gather_gradient;
  rules[&ir::kStridedUnslice] = strided_unslice;
  rules[&ir::kMirrorPadGradient] = mirror_pad_gradient;
  rules[&ir::kOneHot] = one_hot;
  rules[&ir::kStitch] = stitch;
  rules[&ir::kTopK] = top_k;
  rules[&ir::kBand] = band;
  rules[&ir::kDiagonal] = diagonal;
  rules[&ir::kWithDiagonal] = with_diagonal;
}

}  // namespace wootz::formats::onnx::writing

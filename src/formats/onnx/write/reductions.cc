// Reductions, running totals and softmax.

#include "formats/onnx/write/rules.h"
#include "ir/ops/reduction.h"
#include "ir/ops/sequence.h"
#include "ir/ops/softmax.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

// A node on the slot of x that leaves one element along each of the axes.
Value collapse(const char* op, const Value& x, const Dims& axes, bool keep_dims, bool finds_place = false) {
  if (axes.empty()) return x;
  Dims stored_axes;
  for (const int64_t axis : axes) stored_axes.push_back(x.order[axis]);
  Sizes shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool goes = std::ranges::count(stored_axes, axis) > 0;
    if (!goes || keep_dims) shape.push_back(goes ? 1 : x.content().shape[axis]);
  }
  const Attribute keeps = {"keepdims", keep_dims ? 1 : 0};
  const Value y = finds_place
                      ? emit(op, {x.stored()}, shape, {keeps, {"axis", stored_axes[0]}}, DType::kInt64)
                      : emit(op, {x.stored(), indices(x, stored_axes)}, shape, {keeps});
  return y.viewed(keep_dims ? x.order : order_without(x, axes));
}

Values reduce(const Call& call) {
  const auto function = call.get<ir::Function>("function");
  const auto over = [&](const char* op, const Value& x) {
    return collapse(op, x, axes_of(call[1], x.rank()), call.get<bool>("keep_dims"));
  };
  if (function == kAnd || function == kOr) {
    const Value count =
        over("ReduceSum", cast(function == kOr ? call[0] : compute(kNot, {call[0]}), DType::kInt32));
    return {function == kOr ? like(count, 0) < count : equal(count, like(count, 0))};
  }
  if (function == kAdd || function == kMultiply)
    return {over(function == kAdd ? "ReduceSum" : "ReduceProd", call[0])};
  return {over(function == kMaximum ? "ReduceMax" : "ReduceMin", call[0])};
}

Values mean(const Call& call) {
  return {collapse("ReduceMean", call[0], axes_of(call[1], call[0].rank()), call.get<bool>("keep_dims"))};
}

Values variance(const Call& call) {
  const Dims axes = axes_of(call[1], call[0].rank());
  const Value centred = call[0] - collapse("ReduceMean", call[0], axes, true);
  return {collapse("ReduceMean", centred * centred, axes, call.get<bool>("keep_dims"))};
}

Values arg_extreme(const Call& call) {
  const char* op = call.get<ir::Function>("function") == kMaximum ? "ArgMax" : "ArgMin";
  return {
      cast(collapse(op, call[0], {axis_of(call[1], call[0].rank())}, false, true), call.get<DType>("dtype"))};
}

Values sum_to(const Call& call) {
  const Sizes target = entries_of(call[1]);
  Value x = sum(call[0], counting(0, call[0].rank() - std::ssize(target)));
  require(x.rank() == std::ssize(target), "a sum cannot add axes");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (target[axis] == x.size(axis) || (target[axis].is_fixed() && target[axis] != 1)) continue;
    if (target[axis] == 1) {
      x = sum(x, {axis}, true);
      continue;
    }
    // Only a run shows whether this axis is summed. If it is not, it is one copy of itself.
    const Value kept = gather(call[1], index(x, axis), 0);
    const Values parts = {vector_of(call.graph, part_of(x.shape(), 0, axis)), index(x, -1), kept,
                          vector_of(call.graph, part_of(x.shape(), axis + 1, x.rank()))};
    x = sum(reshape(x, parts), {axis});
  }
  return {x};
}

Values unreduce(const Call& call) {
  const int64_t rank = std::ssize(entries_of(call[1]));
  Dims axes = axes_of(call[2], rank);
  std::ranges::sort(axes);
  Value x = call[0];
  for (size_t i = 0; call[0].rank() < rank && i < axes.size(); ++i) x = unsqueeze(x, axes[i]);
  return {expand(x, call[1])};
}

Values scan(const Call& call) {
  const Value& x = call[0];
  const int64_t axis = axis_of(call[1], x.rank());
  const auto exclusive = call.get<int64_t>("exclusive");
  const auto reverse = call.get<int64_t>("reverse");
  if (call.get<ir::Function>("function") == kAdd) {
    return {emit("CumSum", {x.stored(), index(x, x.order[axis])}, x.content().shape,
                 {{"exclusive", exclusive}, {"reverse", reverse}})
                .viewed(x.order)};
  }
  // This opset has no running product.
  const Value items = moved(reverse != 0 ? reversed(x, axis) : x, axis, 0).plain();
  const Value ones = expand(like(x, 1), vector_of(call.graph, part_of(items.shape(), 1, x.rank())));
  const Values results = repeat(size_of(items, 0), {ones}, [&](const Value& number, const Values& states) {
    const Value product = states[0] * gather(items, number, 0);
    return Values{product, exclusive != 0 ? states[0] : product};
  });
  const Value totals = moved(results[1], 0, axis);
  return {reverse != 0 ? reversed(totals, axis) : totals};
}

Values softmax(const Call& call) {
  const Value& x = call[0];
  require(x.rank() > 0, "a scalar has no classes");
  const char* op = call.get<bool>("log") ? "LogSoftmax" : "Softmax";
  return {emit(op, {x.stored()}, x.content().shape, {{"axis", x.order.back()}}).viewed(x.order)};
}

Values cross_entropy(const Call& node) {
  const Value& logits = node[0];
  require(logits.rank() == 2, "the logits must have 2 axes");
  const Value logarithms = call(ir::kSoftmax, {logits}, {{"log", true}});
  Value labels = node[1];
  Value terms;
  if (is_index(labels.dtype())) {
    const Value is_label = equal(unsqueeze(cast(labels, DType::kInt64), 1), positions(size_of(logits, 1)));
    labels = cast(is_label, DType::kFloat32);
    terms = select(is_label, logarithms, like(logits, 0));
  } else {
    terms = labels * logarithms;
  }
  return {compute(kNegate, {sum(terms, {1})}), compute(kExp, {logarithms}) - labels};
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  rules[&ir::kReduce] = reduce;
  rules[&ir::kMean] = mean;
  rules[&ir::kVariance] = variance;
  rules[&ir::kArgExtreme] = arg_extreme;
  rules[&ir::kSumTo] = sum_to;
  rules[&ir::kUnreduce] = unreduce;
  rules[&ir::kScan] = scan;
  rules[&ir::kSoftmax] = softmax;
  rules[&ir::kCrossEntropy] = cross_entropy;
}

}  // namespace wootz::formats::onnx::writing

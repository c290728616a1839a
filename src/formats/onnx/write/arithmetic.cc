// Element-wise ops, reductions and products.

#include <numbers>

#include "formats/onnx/write/rules.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/diagonals.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/reduction.h"
#include "ir/ops/sequence.h"
#include "ir/ops/softmax.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

// An element-wise node, in the layout of the first operand that has one of its own.
Value map(const char* op, Values operands, DType dtype, Attributes attributes = {}) {
  Sizes shape;
  for (const Value& x : operands) shape = broadcast(shape, x.shape());
  const int64_t rank = std::ssize(shape);
  const auto leader = std::ranges::find_if(operands, [&](const Value& x) {
    return x.rank() == rank && !x.is_constant() && !std::ranges::is_sorted(x.order);
  });
  if (leader == operands.end()) return emit(op, operands, shape, std::move(attributes), dtype);
  const Dims order = leader->order;
  Sizes stored = shape;
  for (int64_t axis = 0; axis < rank; ++axis) stored[order[axis]] = shape[axis];
  for (Value& x : operands) {
    if (x.rank() > 0) x = transposed(unsqueeze(x, 0, rank - x.rank()), inverse(order));
  }
  return emit(op, operands, stored, std::move(attributes), dtype).viewed(order);
}

const char* op_of(ir::Function function, DType dtype) {
  const bool is_bool = dtype == DType::kBool;
  switch (function) {
    case kSqrt: return "Sqrt";
    case kExp: return "Exp";
    case kLog: return "Log";
    case kTanh: return "Tanh";
    case kSigmoid: return "Sigmoid";
    case kSoftplus: return "Softplus";
    case kErf: return "Erf";
    case kSin: return "Sin";
    case kCos: return "Cos";
    case kAtan: return "Atan";
    case kFloor: return "Floor";
    case kCeil: return "Ceil";
    case kRound: return "Round";
    case kPow: return "Pow";
    case kDivide: return "Div";
    case kNegate: return "Neg";
    case kAbs: return "Abs";
    case kSign: return "Sign";
    case kAdd: return "Add";
    case kSubtract: return "Sub";
    case kMultiply: return "Mul";
    case kMaximum: return "Max";
    case kMinimum: return "Min";
    case kFloorModulo: return "Mod";
    case kEqual: return "Equal";
    case kLess: return "Less";
    case kLessEqual: return "LessOrEqual";
    case kNot: return "Not";
    case kAnd: return is_bool ? "And" : "BitwiseAnd";
    case kOr: return is_bool ? "Or" : "BitwiseOr";
    case kSelect: return "Where";
    default: refuse("ONNX has no function '", function, "'");
  }
}

bool is_scalar(const Value& x, double number) {
  return x.is_constant() && x.rank() == 0 && x.content().constant->number(0) == number;
}

// The error of rounding 1 + x cancels in the quotient.
Value log1p(const Value& x) {
  const Value one = like(x, 1);
  const Value logarithm = compute(kLog, {x + one});
  return select(equal(x + one, one), x, select(x < one, logarithm * (x / (x + one - one)), logarithm));
}

// This opset cannot reinterpret a float, so its fields are computed. All NaNs count as the usual one.
Value bits_of(const Value& x) {
  using Limits = std::numeric_limits<float>;
  constexpr int kLowest = Limits::min_exponent - 1;
  constexpr int kExponents = Limits::max_exponent - kLowest;
  constexpr double kUnit = 1 << (Limits::digits - 1);  // Of the exponent's field.
  std::vector<float> table(kExponents);
  for (int i = 0; i < kExponents; ++i) table[i] = std::ldexp(1.0F, kLowest + i);
  const Value powers = x.graph->constant(Tensor::of({kExponents}, table));
  const auto integer = [](const Value& y) { return cast(y, DType::kInt32); };
  const Value zero = like(x, 0);
  const Value is_finite = compute(kLessEqual, {compute(kAbs, {x}), like(x, Limits::max())});
  const Value size = select(is_finite, compute(kAbs, {x}), zero);
  // The exponent, counted from the lowest, is this guess or the next.
  const Value logarithm = compute(kLog, {size}) * like(x, std::numbers::log2e);
  const Value guess = integer(compute(kMaximum, {logarithm - like(x, kLowest + 0.5), zero}));
  const Value exponent = guess + integer(compute(kLessEqual, {gather(powers, guess, 0) * like(x, 2), size}));
  const Value bits =
      exponent * like(guess, kUnit) + integer(size / gather(powers, exponent, 0) * like(x, kUnit));
  const Value special = select(equal(x, x), like(bits, 0x7f800000), like(bits, 0x7fc00000));
  const Value has_sign = compute(kOr, {x < zero, like(x, 1) / x < zero});
  return select(is_finite, bits, special) + integer(has_sign) * like(bits, INT32_MIN);
}

Values apply(const Call& call) {
  const auto function = call.get<ir::Function>("function");
  const Value& x = call[0];
  const Value& y = call.operands.back();
  switch (function) {
    case kCast: {
      const auto to = call.get<DType>("dtype");
      return {to == x.dtype() ? x : map("Cast", {x}, to, {{"to", static_cast<int64_t>(data_type(to))}})};
    }
    // Unlike exp(x) - 1, this is accurate near zero.
    case kExpm1: return {compute(kTanh, {x * like(x, 0.5)}) * (compute(kExp, {x}) + like(x, 1))};
    case kBits: return {bits_of(x)};
    case kLog1p: return {log1p(x)};
    case kErfc: return {like(x, 1) - compute(kErf, {x})};
    case kNotEqual: return {compute(kNot, {equal(x, y)})};
    case kFloorDivide: return {map("Div", {x - compute(kFloorModulo, {x, y}), y}, x.dtype())};
    case kAdd:
    case kSubtract:
    case kMultiply: {
      const double neutral = function == kMultiply ? 1 : 0;
      if (is_index(x.dtype()) && is_scalar(y, neutral)) return {x};
      if (is_index(x.dtype()) && function != kSubtract && is_scalar(x, neutral)) return {y};
      break;
    }
    case kSelect:
      // onnxruntime's Where takes no bools.
      if (y.dtype() != DType::kBool) break;
      return {compute(kOr, {compute(kAnd, {x, call[1]}), compute(kAnd, {compute(kNot, {x}), y})})};
    default: break;
  }
  return {map(op_of(function, y.dtype()), call.operands, ir::info(function).gives.value_or(y.dtype()))};
}

Values rectify(const Call& call) {
  using enum ir::Activation;
  const Value& x = call[0];
  const auto activation = call.get<ir::Activation>("activation");
  if (is_index(x.dtype())) {
    const Value positive = compute(kMaximum, {x, like(x, 0)});
    return {activation == kRelu ? positive : compute(kMinimum, {positive, like(x, 6)})};
  }
  if (activation == kRelu6) return {map("Clip", {x, like(x, 0), like(x, 6)}, x.dtype())};
  return {map(activation == kRelu ? "Relu" : activation == kElu ? "Elu" : "Selu", {x}, x.dtype())};
}

Values compare_any_shapes(const Call& call) {
  const auto function = call.get<ir::Function>("function");
  for (int64_t back = 1; back <= std::min(call[0].rank(), call[1].rank()); ++back) {
    const Size a = call[0].size(call[0].rank() - back);
    const Size b = call[1].size(call[1].rank() - back);
    if (a.is_fixed() && b.is_fixed() && a != b && a != 1 && b != 1)
      return {call.graph.constant(Tensor::filled(DType::kBool, {}, function == kEqual ? 0 : 1))};
  }
  return {compute(function, call.operands)};
}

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

Values multiply_matrices(const Call& call) {
  const auto factor = [&](int operand, const char* flag) {
    const Value& x = call[operand];
    require(x.rank() >= 2, "a matrix must have at least 2 axes");
    return call.get<bool>(flag) ? moved(x, x.rank() - 1, x.rank() - 2) : x;
  };
  const Value a = factor(0, "transpose_a");
  const Value b = factor(1, "transpose_b");
  const Sizes batch = broadcast(part_of(a.shape(), 0, a.rank() - 2), part_of(b.shape(), 0, b.rank() - 2));
  return {emit("MatMul", {a, b}, batch + Sizes{a.size(a.rank() - 2), b.size(b.rank() - 1)})};
}

// An einsum becomes a MatMul, which every runtime has, and runs faster. A label is a letter's code, or for an
// axis of the ellipsis its place from the end: -1, -2 and so on.
struct Labelled {
  Value x;
  Dims labels;

  Value arranged(const Dims& wanted) const {
    Dims permutation;
    for (const int64_t label : wanted)
      permutation.push_back(std::ranges::find(labels, label) - labels.begin());
    return transposed(x, permutation);
  }
};

Dims those_of(Dims labels, const Dims& others, bool are_among) {
  std::erase_if(labels, [&](int64_t label) { return (std::ranges::count(others, label) > 0) != are_among; });
  return labels;
}

// The operands' terms, then the result's.
std::vector<std::string_view> terms_of(std::string_view equation) {
  const size_t arrow = equation.find("->");
  const size_t comma = std::min(equation.find(','), arrow);
  std::vector terms = {equation.substr(0, comma)};
  if (comma < arrow) terms.push_back(equation.substr(comma + 1, arrow - comma - 1));
  terms.push_back(equation.substr(arrow + 2));
  return terms;
}

int64_t letters_in(std::string_view term) { return std::ssize(term) - std::ranges::count(term, '.'); }

Dims labels_of(std::string_view term, int64_t rank) {
  const size_t dots = term.find("...");
  const std::string_view head = term.substr(0, dots);
  const std::string_view tail = dots == std::string_view::npos ? "" : term.substr(dots + 3);
  const Dims spare = dots == std::string_view::npos ? Dims{} : counting(letters_in(term) - rank, 0);
  Dims labels = Dims(head.begin(), head.end()) + spare + Dims(tail.begin(), tail.end());
  require(labels.rank() == rank, "'", term, "' does not fit ", rank, " axes");
  return labels;
}

// Takes the diagonals where a label repeats, and sums over the labels that are not `kept`.
Labelled simplified(Labelled operand, const Dims& kept) {
  Dims& labels = operand.labels;
  for (int64_t axis = 0; axis < labels.rank(); ++axis) {
    const int64_t twin = std::find(labels.begin() + axis + 1, labels.end(), labels[axis]) - labels.begin();
    if (twin == labels.rank()) continue;
    const int64_t last = labels.rank() - 1;
    operand.x = moved(call(ir::kDiagonal, {moved(moved(operand.x, twin, last), axis, last)}), last - 1, axis);
    labels.erase(labels.begin() + twin);
    --axis;
  }
  const Dims gone = those_of(labels, kept, false);
  const Dims rest = those_of(labels, kept, true);
  return {sum(operand.arranged(rest + gone), counting(rest.rank(), labels.rank())), rest};
}

Value contract(const std::vector<Labelled>& operands, const Dims& result) {
  if (operands.size() == 1) return simplified(operands[0], result).arranged(result);
  Labelled a = simplified(operands[0], result + operands[1].labels);
  Labelled b = simplified(operands[1], result + operands[0].labels);
  if (!result.empty() && std::ranges::count(b.labels, result.back()) == 0) std::swap(a, b);
  const Dims shared = those_of(a.labels, b.labels, true);
  const Dims batch = those_of(result, shared, true);
  const Dims inner = those_of(shared, result, false);
  const Dims rows = those_of(a.labels, shared, false);
  const Dims columns = those_of(b.labels, shared, false);
  const int64_t first = batch.rank();
  const Value left = a.arranged(batch + rows + inner);
  const Value right = b.arranged(batch + inner + columns);
  // MatMul takes any number of axes of rows, if the other factor is one matrix.
  Value matrices = merged(left, first + rows.rank(), left.rank());
  if (!batch.empty() || rows.empty()) matrices = merged(matrices, first, first + rows.rank());
  const Value product = matmul(
      matrices, merged(merged(right, first + inner.rank(), right.rank()), first, first + inner.rank()));
  const Sizes shape = part_of(product.shape(), 0, first) + part_of(left.shape(), first, first + rows.rank()) +
                      part_of(right.shape(), first + inner.rank(), right.rank());
  return Labelled{reshape(product, shape), batch + rows + columns}.arranged(result);
}

Values einsum(const Call& call) {
  const std::vector<std::string_view> terms = terms_of(call.get<std::string>("equation"));
  std::vector<Labelled> operands;
  int64_t spare = 0;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    operands.push_back({call[i], labels_of(terms[i], call[i].rank())});
    spare = std::max(spare, call[i].rank() - letters_in(terms[i]));
  }
  return {contract(operands, labels_of(terms.back(), letters_in(terms.back()) + spare))};
}

Values einsum_gradient(const Call& node) {
  const std::vector<std::string_view> terms = terms_of(node.get<std::string>("equation"));
  const auto operand = node.get<size_t>("operand");
  const Value& shape = node.operands.back();
  std::vector<Labelled> operands = {{node[0], labels_of(terms.back(), node[0].rank())}};
  if (terms.size() == 3) operands.push_back({node[1], labels_of(terms[1 - operand], node[1].rank())});
  const Dims labels = labels_of(terms[operand], std::ssize(entries_of(shape)));
  const Dims given = operands[0].labels + operands.back().labels;
  if (std::ranges::any_of(labels, [&](int64_t label) { return std::ranges::count(labels, label) > 1; }))
    refuse("ONNX has no derivative of a diagonal");
  Value x = contract(operands, those_of(labels, given, true));
  for (int64_t axis = 0; axis < labels.rank(); ++axis) {
    if (std::ranges::count(given, labels[axis]) == 0) x = unsqueeze(x, axis);
  }
  return {call(ir::kSumTo, {x + expand(like(x, 0), shape), shape})};
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules[&ir::kApply] = apply;
  rules[&ir::kRectify] = rectify;
  rules[&ir::kCompareAnyShapes] = compare_any_shapes;
  rules[&ir::kAddAlongLastAxis] = [](const Call& call) { return Values{call[0] + call[1]}; };
  rules[&ir::kSelectRows] = [](const Call& call) {
    const int64_t missing = call[0].rank() == 0 ? 0 : call[1].rank() - call[0].rank();
    return Values{select(unsqueeze(call[0], 1, missing), call[1], call[2])};
  };
  rules[&ir::kReduce] = reduce;
  rules[&ir::kMean] = mean;
  rules[&ir::kVariance] = variance;
  rules[&ir::kArgExtreme] = arg_extreme;
  rules[&ir::kSumTo] = sum_to;
  rules[&ir::kUnreduce] = unreduce;
  rules[&ir::kScan] = scan;
  rules[&ir::kSoftmax] = softmax;
  rules[&ir::kCrossEntropy] = cross_entropy;
  rules[&ir::kMatmul] = multiply_matrices;
  rules[&ir::kEinsum] = einsum;
  rules[&ir::kEinsumGradient] = einsum_gradient;
}

}  // namespace wootz::formats::onnx::writing

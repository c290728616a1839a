// Element-wise ops.

#include <numbers>

#include "formats/onnx/write/rules.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/nonlinearity.h"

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
}

}  // namespace wootz::formats::onnx::writing

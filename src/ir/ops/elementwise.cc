#include "ir/ops/elementwise.h"

#include <numbers>

#include "base/error.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

DTypes elementwise_dtypes(const Call& call) {
  const auto function = call.get<Function>("function");
  const FunctionInfo& about = info(function);
  require(call.size() == about.arity, function, " takes ", about.arity, " operands, not ", call.size());
  const DType dtype = call.dtype(call.size() - 1);
  require(about.accepts(dtype), function, " does not take ", dtype);
  for (int i = 0; i < call.size(); ++i) {
    call.require_dtype(i, function == Function::kSelect && i == 0 ? DType::kBool : dtype);
  }
  if (function == Function::kCast) {
    const auto target = call.get<DType>("dtype");
    require(about.accepts(target), "there is no cast to ", target);
    return {target};
  }
  return {about.gives.value_or(dtype)};
}

Values lower_apply(Builder& builder, const Call& call) {
  Shape shape = call.shape(0);
  for (int i = 1; i < call.size(); ++i) shape = broadcast_shapes(shape, call.shape(i));
  Values operands;
  for (const Value operand : call.operands()) operands.push_back(broadcast(builder, operand, shape));
  return builder.add_all(kElementwise, operands, call.attributes());
}

Shapes elementwise_shapes(const Call& call) {
  for (int i = 1; i < call.size(); ++i) {
    require(call.shape(i) == call.shape(0), "Incompatible shapes: ", call.shape(0), " vs. ", call.shape(i));
  }
  return {call.shape(0)};
}

void elementwise_reference(const Attributes& attributes, Operands operands, Results results) {
  const auto function = attributes.get<Function>("function");
  if (function == Function::kBits) {
    std::copy_n(operands[0].data(), results[0].bytes(), results[0].data());
    return;
  }
  visit_dtype(operands.back().dtype(), [&]<typename In>(In) {
    visit_dtype(results[0].dtype(), [&]<typename Out>(Out) {
      const In* last = operands.back().data<In>();
      for (int64_t i = 0; i < results[0].count(); ++i) {
        Out& result = results[0].data<Out>()[i];
        if (function == Function::kCast) {
          result = convert<Out>(last[i]);
        } else if (function == Function::kSelect) {
          result = static_cast<Out>(operands[0].data<bool>()[i] ? operands[1].data<In>()[i] : last[i]);
        } else {
          const auto first = static_cast<Wide<In>>(operands[0].data<In>()[i]);
          result = static_cast<Out>(evaluate(function, first, static_cast<Wide<In>>(last[i])));
        }
      }
    });
  });
}

// The cotangent of `x`, where `y` is `function` of it.
std::optional<Term> unary_cotangent(Function function, Term x, Term y, Term dy) {
  using enum Function;
  constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  switch (function) {
    case kSqrt: return zero_with(dy, 0.5 / y * dy);  // The slope at 0 is infinite.
    case kExp: return dy * y;
    case kExpm1: return dy * compute(kExp, x);
    case kLog: return dy / x;
    case kLog1p: return dy / (x + 1);
    case kTanh: return dy * (1 - square(y));
    case kSigmoid: return dy * y * (1 - y);
    case kSoftplus: return dy * compute(kSigmoid, x);
    case kErf: return dy * kErfSlope * compute(kExp, -square(x));
    case kErfc: return dy * -kErfSlope * compute(kExp, -square(x));
    case kSin: return dy * compute(kCos, x);
    case kCos: return -dy * compute(kSin, x);
    case kAtan: return dy / (square(x) + 1);
    case kNegate: return -dy;
    case kAbs: return dy * compute(kSign, x);
    case kCast: return dy;
    default: return std::nullopt;  // The others are steps.
  }
}

// What is the same all along a broadcast is applied after the sum, where it is less work.
Term operand_cotangent(const Pullback& node, Function function, int operand) {
  using enum Function;
  const Term dy = node.cotangent();
  const Term a = node[0];
  const Term b = node[1];
  const bool is_first = operand == 0;
  const auto sum = [&](Term terms) { return summed_like(node[operand], terms); };
  const auto routed = [&](Term condition, bool where_true) {
    return sum(where_true ? select(condition, dy, dy.like(0)) : select(condition, dy.like(0), dy));
  };
  switch (function) {
    case kAdd: return sum(dy);
    case kSubtract: return is_first ? sum(dy) : -sum(dy);
    case kMultiply: return sum(dy * node[1 - operand]);
    case kDivide: return is_first ? sum(dy / b) : -sum(dy * node.result()) / b;
    case kPow:
      if (is_first) return sum(dy * zero_with(b, b * compute(kPow, {a, b - 1})));
      return sum(dy * node.result() * compute(kLog, select(a > 0, a, a.like(1))));
    // The first operand wins a tie.
    case kMaximum: return routed(compute(kLessEqual, {b, a}), is_first);
    case kMinimum: return routed(compute(kLessEqual, {a, b}), is_first);
    case kSelect: return routed(a, operand == 1);
    default: fail(ErrorCode::kInternal, function, " has no derivative");
  }
}

void apply_gradient(Pullback& node) {
  const auto function = node.get<Function>("function");
  if (node.size() == 1) {
    if (const auto dx = unary_cotangent(function, node[0], node.result(), node.cotangent()))
      node.give(0, *dx);
    return;
  }
  for (int i = 0; i < node.size(); ++i) {
    if (node.wants(i)) node.give(i, operand_cotangent(node, function, i));
  }
}

}  // namespace

const Op kApply = {
    .name = "apply", .dtypes = elementwise_dtypes, .lower = lower_apply, .gradient = apply_gradient};

const Op kElementwise = {
    .name = "elementwise",
    .dtypes = elementwise_dtypes,
    .shapes = elementwise_shapes,
    .reference = elementwise_reference,
};

Value apply(Builder& builder, Function function, Values operands) {
  return builder.add(kApply, std::move(operands), {{"function", function}});
}

Value cast(Builder& builder, Value x, DType dtype) {
  if (builder.dtype(x) == dtype) return x;
  return builder.add(kApply, {x}, {{"function", Function::kCast}, {"dtype", dtype}});
}

}  // namespace wootz::ir

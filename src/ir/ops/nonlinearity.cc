#include "ir/ops/nonlinearity.h"

#include <numbers>

#include "base/error.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

using enum Activation;

constexpr double kSeluFloor = kSeluScale * kSeluAlpha;

DTypes rectify_dtypes(const Call& call) {
  const auto activation = call.get<Activation>("activation");
  const bool only_clips = activation == kRelu || activation == kRelu6;
  require(only_clips || activation == kElu || activation == kSelu, "there is no rectifier number ",
          static_cast<int>(activation));
  if (!only_clips || !is_index(call.dtype(0))) call.require_dtype(0, DType::kFloat32);
  return {call.dtype(0)};
}

Term rectified(Activation activation, Term x) {
  if (activation == kElu) return select(x < 0, compute(Function::kExp, x) - 1, x);
  if (activation == kSelu)
    return select(x < 0, (compute(Function::kExp, x) - 1) * kSeluFloor, x * kSeluScale);
  const Term positive = compute(Function::kMaximum, {x, x.like(0)});
  return activation == kRelu ? positive : compute(Function::kMinimum, {positive, x.like(6)});
}

Values lower_rectify(Builder& builder, const Call& call) {
  return {rectified(call.get<Activation>("activation"), {&builder, call[0]}).value};
}

void rectify_gradient(Pullback& node) {
  node.give(0, rectifier_gradient(node.get<Activation>("activation"), node.result(), node.cotangent()));
}

}  // namespace

Term activate(Activation activation, Term x) {
  switch (activation) {
    case kLinear: return x;
    case kTanh: return compute(Function::kTanh, x);
    case kSigmoid: return compute(Function::kSigmoid, x);
    case kLeakyRelu: return leaky_relu(x, kLeakySlope);
    case kHardSigmoid: return activate(kRelu6, x + 3) / 6;
    case kSoftsign: return x / (compute(Function::kAbs, x) + 1);
    case kSoftplus: return compute(Function::kSoftplus, x);
    case kExponential: return compute(Function::kExp, x);
    case kSilu: return x * activate(kSigmoid, x);
    case kGelu: return x * 0.5 * (compute(Function::kErf, x * (1 / std::numbers::sqrt2)) + 1);
    case kMish: return x * activate(kTanh, activate(kSoftplus, x));
    default: return call(kRectify, x, {{"activation", activation}});
  }
}

Term leaky_relu(Term x, double slope) { return select(x > 0, x, x * slope); }

Term approximate_gelu(Term x) {
  constexpr double kCubicWeight = 0.044715;
  const Term inner = (x + square(x) * x * kCubicWeight) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (activate(kTanh, inner) + 1);
}

Term rectifier_gradient(Activation activation, Term y, Term dy) {
  if (activation == kElu) return select(y < 0, (y + 1) * dy, dy);
  if (activation == kSelu) return dy * select(y < 0, y + kSeluFloor, y.like(kSeluScale));
  // A product and not a choice: an infinite gradient gives NaN where the unit is off.
  return dy * cast(activation == kRelu ? y > 0 : compute(Function::kAnd, {y > 0, y < 6}), dy.dtype());
}

const Op kRectify = {.name = "rectify",
                     .operands = 1,
                     .dtypes = rectify_dtypes,
                     .lower = lower_rectify,
                     .gradient = rectify_gradient};

}  // namespace wootz::ir

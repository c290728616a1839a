#include "ir/ops/training.h"

#include "base/error.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

DTypes by_phase_dtypes(const Call& call) {
  require(call.size() == 2 || call.size() == 3, "it takes 2 or 3 operands, not ", call.size());
  call.require_dtype(0, call.dtype(1));
  return {call.dtype(1)};
}

DTypes adjust_dtypes(const Call& call) {
  for (const int operand : {1, 2}) call.require_dtype(operand, DType::kFloat32);
  return {call.dtype(0)};
}

template <int kOperand>
Values lower_to_operand(Builder&, const Call& call) {
  return {call[kOperand]};
}

// Whichever operand is not taken gets zeros.
void by_phase_gradient(Pullback& node) {
  for (const int branch : {0, 1}) {
    if (!node.wants(branch)) continue;
    Terms choices = node.operands();
    choices[branch] = node.cotangent();
    choices[1 - branch] = filled_like(node[branch], 0);
    node.give(branch, call(kByPhase, choices));
  }
}

}  // namespace

const Op kByPhase = {.name = "by_phase",
                     .dtypes = by_phase_dtypes,
                     .lower = lower_to_operand<1>,
                     .gradient = by_phase_gradient};

const Op kAdjust = {.name = "adjust",
                    .operands = 3,
                    .dtypes = adjust_dtypes,
                    .lower = lower_to_operand<0>,
                    .gradient = pass_cotangent};

const Op kStopGradient = {
    .name = "stop_gradient", .operands = 1, .dtypes = moves_first_operand<0>, .lower = lower_to_operand<0>};

}  // namespace wootz::ir

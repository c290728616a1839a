#pragma once

#include "ir/builder.h"
#include "ir/ops/function.h"

// Reductions. Operands in capitals are static, and are int32 or int64.
namespace wootz::ir {

// (x, AXES; "function", "keep_dims"). The function is kAdd, kMultiply, kMaximum, kMinimum, kAnd or kOr.
extern const Op kReduce;

// (x, AXES; "keep_dims"), for floats.
extern const Op kMean;
extern const Op kVariance;

// (x, SHAPE), for floats: the sum over the axes along which SHAPE would broadcast to x's.
extern const Op kSumTo;

// (x, SHAPE, AXES), where x is as a reduction of SHAPE over AXES gives it: x, repeated along those.
extern const Op kUnreduce;

// (x, AXIS; "function", "dtype"): where the first kMaximum or kMinimum is. NaN never wins.
extern const Op kArgExtreme;

// The primitives behind them, from [outer, length, inner] to [outer, inner]. kLocateExtreme gives int64.
extern const Op kReduceMiddle;
extern const Op kLocateExtreme;

// The result of reducing nothing.
template <typename T>
constexpr T identity_of(Function function) {
  using Limits = std::numeric_limits<T>;
  switch (function) {
    case Function::kMultiply:
    case Function::kAnd: return T{1};
    case Function::kMaximum:
      return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
    case Function::kMinimum: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    default: return T{0};
  }
}

}  // namespace wootz::ir

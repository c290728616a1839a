#pragma once

#include <cmath>
#include <iosfwd>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>

#include "base/dtype.h"

namespace wootz::ir {

// What an element-wise op computes. NaN passes through all of them, kMaximum and kMinimum included.
// Integers wrap around.
enum class Function {
  // Floats.
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kSigmoid,
  kSoftplus,
  kErf,
  kErfc,
  kSin,
  kCos,
  kAtan,
  kFloor,
  kCeil,
  kRound,  // Halves go to the even neighbour.
  kPow,
  kDivide,
  // Floats and integers.
  kNegate,
  kAbs,
  kSign,
  kAdd,
  kSubtract,
  kMultiply,
  kMaximum,
  kMinimum,
  // Integers. Dividing by zero is an error.
  kFloorDivide,
  kFloorModulo,
  // To bool. The first two also take bools.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  // Bools. The last two also take integers, bit by bit.
  kNot,
  kAnd,
  kOr,
  // The condition comes first.
  kSelect,
  // The bits of a float, as an int32.
  kBits,
  // To the node's "dtype".
  kCast,
};

inline constexpr int kFunctionCount = static_cast<int>(Function::kCast) + 1;

struct FunctionInfo {
  std::string_view name;
  int arity;
  bool (*accepts)(DType);      // The type of the operands, kSelect's condition aside.
  std::optional<DType> gives;  // If not the operands' type.
};

const FunctionInfo& info(Function function);
std::ostream& operator<<(std::ostream& stream, Function function);

// kCast on one element. A float with no integer of the type gives what the processor's conversion gives,
// and so TensorFlow's: the lowest integer on x86, the nearest (0 for NaN) on Arm.
template <typename To, typename From>
constexpr To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    constexpr To kLowest = std::numeric_limits<To>::lowest();
    constexpr From kLimit = -static_cast<From>(kLowest);
    if (-kLimit <= x && x < kLimit) return static_cast<To>(x);
#if defined(__aarch64__)
    if (!(x < 0)) return x > 0 ? std::numeric_limits<To>::max() : 0;
#endif
    return kLowest;
  } else {
    return static_cast<To>(x);
  }
}

// The plain meaning of all but kSelect, kBits and kCast, for floats and for integers and bools. Comparisons
// give 0 or 1. Unary functions ignore `y`.
double evaluate(Function function, double x, double y);
int64_t evaluate(Function function, int64_t x, int64_t y);

// The type that `evaluate` takes a `T` in.
template <typename T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;

}  // namespace wootz::ir

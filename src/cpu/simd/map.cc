// The element-wise routines but for math_map.cc's, and for the float arithmetic that chain.cc does. Those
// that change the width of a lane are plain loops, which the compiler vectorises for each instruction set.

#include "cpu/simd/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using enum ir::Function;

template <ir::Function kFunction, typename T>
HWY_INLINE VectorOf<T> compute(VectorOf<T> x, VectorOf<T> y) {
  if constexpr (kFunction == kNegate) {
    return hn::Neg(x);
  } else if constexpr (kFunction == kAbs) {
    return hn::Abs(x);
  } else if constexpr (kFunction == kSign) {
    return hn::IfThenElse(x > splat(T{0}), splat(T{1}), hn::IfThenElse(x < splat(T{0}), splat(T{-1}), x));
  } else if constexpr (kFunction == kNot) {
    return hn::Xor(x, splat(T{1}));
  } else if constexpr (kFunction == kSubtract) {
    return x - y;

  } else {
    return combine<kFunction>(x, y);
  }
}

// A unary function is given its operand twice.
template <ir::Function kFunction, typename T>
void map(const void* first, const void* second, const void*, void* result, int64_t count) {
  transform(
      static_cast<T*>(result), count,
      [](VectorOf<T> x, VectorOf<T> y) HWY_ATTR { return compute<kFunction, T>(x, y); },
      static_cast<const T*>(first), static_cast<const T*>(second));
}

template <ir::Function kFunction, typename T>
void compare(const void* first, const void* second, const void*, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T x = static_cast<const T*>(first)[i];
    const T y = static_cast<const T*>(second)[i];
    bool holds = x <= y;
    if constexpr (kFunction == kEqual) holds = x == y;
    if constexpr (kFunction == kNotEqual) holds = x != y;
    if constexpr (kFunction == kLess) holds = x < y;
    static_cast<uint8_t*>(result)[i] = static_cast<uint8_t>(holds);
  }
}

// No instruction set divides integers in vectors.
template <ir::Function kFunction, typename T>
void divide_integers(const void* first, const void* second, const void*, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t x = static_cast<const T*>(first)[i];
    const int64_t y = static_cast<const T*>(second)[i];
    const int64_t floored =
        y > 0 && x >= 0 ? (kFunction == kFloorDivide ? x / y : x % y) : ir::evaluate(kFunction, x, y);
    static_cast<T*>(result)[i] = static_cast<T>(floored);
  }
}

template <typename T>
void select(const void* first, const void* second, const void* third, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T yes = static_cast<const T*>(second)[i];
    const T no = static_cast<const T*>(third)[i];
    static_cast<T*>(result)[i] = static_cast<const uint8_t*>(first)[i] != 0 ? yes : no;
  }
}

void copy_bits(const void* first, const void*, const void*, void* result, int64_t count) {
  copy_bytes(first, result, count * sizeof(float));
}

template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename From, typename To>
void cast(const void* first, const void*, const void*, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Stored<To>*>(result)[i] =
        static_cast<Stored<To>>(ir::convert<To>(static_cast<const From*>(first)[i]));
  }
}

template <typename T>
MapRoutine find_for_integers(ir::Function function) {
  switch (function) {
    case kNegate: return map<kNegate, T>;
    case kAbs: return map<kAbs, T>;
    case kAdd: return map<kAdd, T>;
    case kSubtract: return map<kSubtract, T>;
    case kMultiply: return map<kMultiply, T>;
    case kMaximum: return map<kMaximum, T>;
    case kMinimum: return map<kMinimum, T>;
    case kAnd: return map<kAnd, T>;
    case kOr: return map<kOr, T>;
    case kFloorDivide: return divide_integers<kFloorDivide, T>;
    default: return divide_integers<kFloorModulo, T>;
  }
}

template <typename T>
MapRoutine find_for_numbers(ir::Function function) {
  if (function == kSign) return map<kSign, T>;
  if (function == kLess) return compare<kLess, T>;
  if (function == kLessEqual) return compare<kLessEqual, T>;
  if constexpr (std::is_integral_v<T>) {
    return find_for_integers<T>(function);
  } else {
    return function == kBits ? copy_bits : find_math_map(function);
  }
}

template <typename T>
MapRoutine find_for(ir::Function function, DType result) {
  if (function == kEqual) return compare<kEqual, T>;
  if (function == kNotEqual) return compare<kNotEqual, T>;
  if (function == kSelect) return select<T>;
  if (function == kCast) {
    if (result == DType::kFloat32) return cast<T, float>;
    if (result == DType::kInt32) return cast<T, int32_t>;
    return result == DType::kInt64 ? cast<T, int64_t> : cast<T, bool>;
  }
  if constexpr (std::is_same_v<T, uint8_t>) {
    if (function == kNot) return map<kNot, T>;
    return function == kAnd ? map<kAnd, T> : map<kOr, T>;
  } else {
    return find_for_numbers<T>(function);
  }
}

}  // namespace

// The verifier has seen to it that `function` takes this type.
MapRoutine find_map(ir::Function function, DType operand, DType result) {
  if (operand == DType::kFloat32) return find_for<float>(function, result);
  if (operand == DType::kInt32) return find_for<int32_t>(function, result);
  return operand == DType::kInt64 ? find_for<int64_t>(function, result) : find_for<uint8_t>(function, result);
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

#include "ir/ops/function.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "base/error.h"

namespace wootz::ir {
namespace {

bool is_float(DType dtype) { return dtype == DType::kFloat32; }
bool is_bool(DType dtype) { return dtype == DType::kBool; }
bool is_bits(DType dtype) { return is_bool(dtype) || is_index(dtype); }
bool is_computable(DType dtype) { return is_number(dtype) || is_bool(dtype); }

FunctionInfo describe(Function function) {
  using enum Function;
  switch (function) {
    case kSqrt: return {"sqrt", 1, is_float};
    case kExp: return {"exp", 1, is_float};
    case kExpm1: return {"expm1", 1, is_float};
    case kLog: return {"log", 1, is_float};
    case kLog1p: return {"log1p", 1, is_float};
    case kTanh: return {"tanh", 1, is_float};
    case kSigmoid: return {"sigmoid", 1, is_float};
    case kSoftplus: return {"softplus", 1, is_float};
    case kErf: return {"erf", 1, is_float};
    case kErfc: return {"erfc", 1, is_float};
    case kSin: return {"sin", 1, is_float};
    case kCos: return {"cos", 1, is_float};
    case kAtan: return {"atan", 1, is_float};
    case kFloor: return {"floor", 1, is_float};
    case kCeil: return {"ceil", 1, is_float};
    case kRound: return {"round", 1, is_float};
    case kPow: return {"pow", 2, is_float};
    case kDivide: return {"divide", 2, is_float};
    case kNegate: return {"negate", 1, is_number};
    case kAbs: return {"abs", 1, is_number};
    case kSign: return {"sign", 1, is_number};
    case kAdd: return {"add", 2, is_number};
    case kSubtract: return {"subtract", 2, is_number};
    case kMultiply: return {"multiply", 2, is_number};
    case kMaximum: return {"maximum", 2, is_number};
    case kMinimum: return {"minimum", 2, is_number};
    case kFloorDivide: return {"floor_divide", 2, is_index};
    case kFloorModulo: return {"floor_modulo", 2, is_index};
    case kEqual: return {"equal", 2, is_computable, DType::kBool};
    case kNotEqual: return {"not_equal", 2, is_computable, DType::kBool};
    case kLess: return {"less", 2, is_number, DType::kBool};
    case kLessEqual: return {"less_equal", 2, is_number, DType::kBool};
    case kNot: return {"not", 1, is_bool};
    case kAnd: return {"and", 2, is_bits};
    case kOr: return {"or", 2, is_bits};
    case kSelect: return {"select", 3, is_computable};
    case kBits: return {"bits", 1, is_float, DType::kInt32};
    case kCast: break;
  }
  return {"cast", 1, is_computable};
}

template <typename T>
T compare(Function function, T x, T y) {
  using enum Function;
  switch (function) {
    case kEqual: return x == y;
    case kNotEqual: return x != y;
    case kLess: return x < y;
    case kLessEqual: return x <= y;
    default: fail(ErrorCode::kInternal, function, " has no plain form for this type");
  }
}

}  // namespace

const FunctionInfo& info(Function function) {
  static const auto table = [] {
    std::array<FunctionInfo, kFunctionCount> rows{};
    for (int i = 0; i < kFunctionCount; ++i) rows[i] = describe(static_cast<Function>(i));
    return rows;
  }();
  const auto index = static_cast<int>(function);
  require(0 <= index && index < kFunctionCount, "there is no element-wise function number ", index);
  return table[index];
}

std::ostream& operator<<(std::ostream& stream, Function function) { return stream << info(function).name; }

double evaluate(Function function, double x, double y) {
  using enum Function;
  switch (function) {
    case kSqrt: return std::sqrt(x);
    case kExp: return std::exp(x);
    case kExpm1: return std::expm1(x);
    case kLog: return std::log(x);
    case kLog1p: return std::log1p(x);
    case kTanh: return std::tanh(x);
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case kErf: return std::erf(x);
    case kErfc: return std::erfc(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kAtan: return std::atan(x);
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kPow: return std::pow(x, y);
    case kDivide: return x / y;
    case kNegate: return -x;
    case kAbs: return std::abs(x);
    case kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kMaximum: return std::isnan(y) ? y : std::max(x, y);
    case kMinimum: return std::isnan(y) ? y : std::min(x, y);
    default: return compare(function, x, y);
  }
}

int64_t evaluate(Function function, int64_t x, int64_t y) {
  using enum Function;
  const auto wrapping_x = static_cast<uint64_t>(x);
  const auto wrapping_y = static_cast<uint64_t>(y);
  switch (function) {
    case kNegate: return static_cast<int64_t>(-wrapping_x);
    case kAbs: return x < 0 ? evaluate(kNegate, x, y) : x;
    case kSign: return std::clamp<int64_t>(x, -1, 1);
    case kAdd: return static_cast<int64_t>(wrapping_x + wrapping_y);
    case kSubtract: return static_cast<int64_t>(wrapping_x - wrapping_y);
    case kMultiply: return static_cast<int64_t>(wrapping_x * wrapping_y);
    case kMaximum: return std::max(x, y);
    case kMinimum: return std::min(x, y);
    case kFloorDivide:
      require(y != 0, "Integer division by zero: ", x, " / 0");
      if (y == -1) return evaluate(kNegate, x, y);
      return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
    case kFloorModulo: return evaluate(kSubtract, x, evaluate(kMultiply, evaluate(kFloorDivide, x, y), y));
    case kNot: return x == 0 ? 1 : 0;
    case kAnd: return x & y;
    case kOr: return x | y;
    default: return compare(function, x, y);
  }
}

}  // namespace wootz::ir

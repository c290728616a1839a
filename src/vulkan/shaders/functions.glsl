// The element-wise functions of ir/ops/function.h, on four elements of any type.
#ifndef FUNCTIONS_GLSL
#define FUNCTIONS_GLSL

#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#include "chain_codes.h"
#include "common.glsl"
#include "math.glsl"

// What a pipeline's chains can do. The rest is compiled away, and takes no registers.
layout(constant_id = 0) const uint kTier = kStoringTier;
const bool kHasWideTypes = kTier >= kFullTier;

// `high` is the upper half of 64-bit types. A bool is 0 or 1.
struct Quad {
  uvec4 low, high;
};

bool is_wide(uint type) { return kHasWideTypes && (type == kInt64 || type == kUint64); }

Quad quad_of(uvec4 low) { return Quad(low, uvec4(0)); }
Quad quad_of(vec4 x) { return quad_of(floatBitsToUint(x)); }
Quad quad_of(bvec4 x) { return quad_of(uvec4(x)); }
Quad quad_of(i64vec4 x) { return Quad(uvec4(x), uvec4(x >> 32)); }
vec4 floats_of(Quad x) { return uintBitsToFloat(x.low); }
i64vec4 integers_of(Quad x, uint type) {
  return type == kInt64 ? i64vec4(u64vec4(x.high) << 32 | u64vec4(x.low)) : i64vec4(ivec4(x.low));
}

Quad choose(bvec4 condition, Quad x, Quad y) {
  return Quad(mix(y.low, x.low, condition), mix(y.high, x.high, condition));
}

#define EACH(function, a) quad_of(vec4(function(a.x), function(a.y), function(a.z), function(a.w)))
#define EACH_PAIR(function, a, b) \
  quad_of(vec4(function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w)))

float sign_of(float x) { return choose(is_zero(x) || is_nan(x), x, with_sign_of(1.0, x)); }

// The functions that reductions use too.
Quad combine(uint function, uint type, Quad x, Quad y) {
  if (type == kFloat32) {
    const vec4 a = floats_of(x), b = floats_of(y);
    if (function == kAdd) return quad_of(a + b);
    if (function == kMultiply) return quad_of(a * b);
    return function == kMaximum ? EACH_PAIR(max_of, a, b) : EACH_PAIR(min_of, a, b);
  }
  if (function == kAnd) return Quad(x.low & y.low, x.high & y.high);
  if (function == kOr || !kHasWideTypes) return Quad(x.low | y.low, x.high | y.high);
  const i64vec4 a = integers_of(x, type), b = integers_of(y, type);
  if (function == kAdd) return quad_of(a + b);
  if (function == kMultiply) return quad_of(a * b);
  return choose(function == kMaximum ? lessThan(a, b) : lessThan(b, a), y, x);
}

Quad apply_exponential(uint function, vec4 a) {
  if (function == kExp) return EACH(exp_of, a);
  if (function == kLog) return EACH(log_of, a);
  if (function == kTanh) return EACH(tanh_of, a);
  if (function == kSigmoid) return EACH(sigmoid_of, a);
  if (function == kErfc) return EACH(erfc_of, a);
  // The rest are rarer, and share the code of one lane.
  [[dont_unroll]] for (int lane = 0; lane < 4; ++lane) {
    const float x = a.x;
    a = vec4(a.yzw, function == kExpm1 ? expm1_of(x) : function == kLog1p ? log1p_of(x)
                    : function == kErf ? erf_of(x) : softplus_of(x));
  }
  return quad_of(a);
}

Quad apply_rare(uint function, vec4 a, vec4 b) {
  [[dont_unroll]] for (int lane = 0; lane < 4; ++lane) {
    const float x = a.x;
    a = vec4(a.yzw, function == kPow ? pow_of(x, b.x) : function == kAtan ? atan_of(x)
                    : function == kSin ? sin_of(x) : cos_of(x));
    b = b.yzwx;
  }
  return quad_of(a);
}

Quad apply_to_floats(uint function, vec4 a, vec4 b) {
  if (function == kSubtract) return quad_of(a - b);
  if (function == kDivide) return quad_of(a / b);
  if (function == kLess) return quad_of(lessThan(a, b));
  if (function == kLessEqual) return quad_of(lessThanEqual(a, b));
  if (function == kEqual) return quad_of(equal(a, b));
  if (function == kNotEqual) return quad_of(uvec4(equal(a, b)) ^ 1u);
  if (function == kSqrt) return quad_of(sqrt(a));
  if (function == kNegate) return quad_of(floatBitsToUint(a) ^ 0x80000000u);
  if (function == kAbs) return quad_of(floatBitsToUint(a) & 0x7fffffffu);
  if (function == kSign) return EACH(sign_of, a);
  if (function == kFloor) return quad_of(floor(a));
  if (function == kCeil) return quad_of(ceil(a));
  if (function == kRound) return quad_of(roundEven(a));
  if (kTier >= kExponentialTier && function <= kErfc) return apply_exponential(function, a);
  if (kTier >= kFullTier && function <= kPow) return apply_rare(function, a, b);
  return quad_of(a);  // kBits.
}

// Only the first `count` lanes are elements.
i64vec4 divide_down(i64vec4 a, i64vec4 b, uint count) {
  [[dont_unroll]] for (uint lane = 0; lane < 4; ++lane) {
    if (b.x == 0 && lane < count) fault();
    const uint64_t above = uint64_t(abs(a.x)), below = max(uint64_t(abs(b.x)), 1ul);
    const bool is_negative = (a.x < 0) != (b.x < 0);
    const int64_t size = int64_t((is_negative ? above + below - 1ul : above) / below);
    a = i64vec4(a.yzw, is_negative ? -size : size);
    b = b.yzwx;
  }
  return a;
}

Quad apply_to_integers(uint function, uint type, Quad x, Quad y, uint count) {
  const uvec4 difference = (x.low ^ y.low) | (is_wide(type) ? x.high ^ y.high : uvec4(0));
  if (function == kEqual) return quad_of(equal(difference, uvec4(0)));
  if (function == kNotEqual) return quad_of(notEqual(difference, uvec4(0)));
  if (function == kNot || !kHasWideTypes) return quad_of(x.low ^ 1u);
  const i64vec4 a = integers_of(x, type), b = integers_of(y, type);
  if (function == kSubtract) return quad_of(a - b);
  if (function == kLess) return quad_of(lessThan(a, b));
  if (function == kLessEqual) return quad_of(lessThanEqual(a, b));
  if (function == kNegate) return quad_of(-a);
  if (function == kAbs) return quad_of(abs(a));
  if (function == kSign) return quad_of(clamp(a, i64vec4(-1), i64vec4(1)));
  const i64vec4 quotient = divide_down(a, b, count);
  return quad_of(function == kFloorDivide ? quotient : a - quotient * b);
}

Quad apply(uint function, uint type, Quad x, Quad y, uint count) {
  if (function == kAdd || function == kMultiply || function == kMaximum || function == kMinimum ||
      function == kAnd || function == kOr)
    return combine(function, type, x, y);
  if (type == kFloat32) return apply_to_floats(function, floats_of(x), floats_of(y));
  return apply_to_integers(function, type, x, y, count);
}

// A float that fits no integer gives what the host's conversion does: the lowest integer, or the nearest.
Quad truncate(vec4 a, uint type, bool saturates) {
  const float limit = type == kInt64 ? 9223372036854775808.0 : 2147483648.0;
  const i64vec4 lowest = i64vec4(type == kInt64 ? -1l << 63 : -1l << 31);
  Quad outside = quad_of(lowest);
  if (saturates) {
    outside = choose(lessThan(a, vec4(0)), outside, choose(greaterThan(a, vec4(0)), quad_of(~lowest), quad_of(uvec4(0))));
  }
  return choose(lessThan(abs(a), vec4(limit)), quad_of(i64vec4(a)), outside);
}

Quad convert(Quad x, uint from, uint to, bool saturates) {
  if (to == kBool) {
    if (from == kFloat32) return quad_of(greaterThanEqual(x.low & 0x7fffffffu, uvec4(0x00800000u)));
    return quad_of(notEqual(x.low | (is_wide(from) ? x.high : uvec4(0)), uvec4(0)));
  }
  if (to == kFloat32) return quad_of(is_wide(from) ? vec4(integers_of(x, from)) : vec4(ivec4(x.low)));
  if (!kHasWideTypes) return x;
  return from == kFloat32 ? truncate(floats_of(x), to, saturates) : quad_of(integers_of(x, from));
}

#endif

// Elements of a type that is a specialisation constant. One is a uvec2, whose second word only int64 uses.
#ifndef NUMBER_GLSL
#define NUMBER_GLSL

#include "common.glsl"

#define Number uvec2

const uint kFloat32 = 0u, kInt32 = 1u, kInt64 = 2u;  // DType.

Number load_number(uint type, Ref ref, uint i) {
  return type == kInt64 ? Number(load_word(ref, 2u * i), load_word(ref, 2u * i + 1u))
                        : Number(load_word(ref, i), 0u);
}

void store_number(uint type, Ref ref, uint i, Number value) {
  store_word(ref, type == kInt64 ? 2u * i : i, value.x);
  if (type == kInt64) store_word(ref, 2u * i + 1u, value.y);
}

Number one_of(uint type) { return Number(type == kFloat32 ? floatBitsToUint(1.0) : 1u, 0u); }

Number add_numbers(uint type, Number a, Number b) {
  if (type == kFloat32) return Number(floatBitsToUint(uintBitsToFloat(a.x) + uintBitsToFloat(b.x)), 0u);
  uint low = a.x + b.x;
  return Number(low, type == kInt64 ? a.y + b.y + uint(low < a.x) : 0u);
}

Number multiply_numbers(uint type, Number a, Number b) {
  if (type == kFloat32) return Number(floatBitsToUint(uintBitsToFloat(a.x) * uintBitsToFloat(b.x)), 0u);
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return Number(low, type == kInt64 ? high + a.x * b.y + a.y * b.x : 0u);
}

bool is_nan_word(uint bits) { return (bits & 0x7fffffffu) > 0x7f800000u; }

// An unsigned integer that sorts as the float or int32 does. The two zeros are equal.
uint order_of(uint type, uint bits) {
  bool is_negative_float = type == kFloat32 && bits >= 0x80000000u;
  return (is_negative_float ? 0x80000000u - bits : bits) ^ 0x80000000u;
}

// As unsigned integers of 64 bits.
bool is_below(uvec2 a, uvec2 b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }

// An int32 or int64 id. One that no table can have is kNegativeId or kHugeId.
const uint kNegativeId = 0xffffffffu, kHugeId = 0x7fffffffu;

uint load_id(bool is_wide, Ref ids, uint i) {
  uint low = load_word(ids, is_wide ? 2u * i : i);
  int high = is_wide ? int(load_word(ids, 2u * i + 1u)) : int(low) >> 31;
  return high < 0 ? kNegativeId : high > 0 ? kHugeId : min(low, kHugeId);
}

#endif

// Philox4x32-10, as in base/philox.h.
#ifndef PHILOX_GLSL
#define PHILOX_GLSL

// The stream's block number `position`. The words of the key and the counter go from low to high.
uvec4 philox_block(uvec2 key, uvec4 counter, uint position) {
  uvec4 x;
  uint carry = position;
  [[unroll]] for (int i = 0; i < 4; ++i) x[i] = uaddCarry(counter[i], carry, carry);
  [[unroll]] for (int turn = 0; turn < 10; ++turn) {
    uvec2 high, low;
    umulExtended(uvec2(0xD2511F53u, 0xCD9E8D57u), x.xz, high, low);
    x = uvec4(high.y ^ x.y ^ key.x, low.y, high.x ^ x.w ^ key.y, low.x);
    key += uvec2(0x9E3779B9u, 0xBB67AE85u);
  }
  return x;
}

vec4 to_uniform(uvec4 bits) { return uintBitsToFloat((bits & 0x7fffffu) | 0x3f800000u) - 1.0; }

#endif

// Philox::from_seed of base/philox.h.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "common.glsl"
#include "philox.glsl"

layout(local_size_x = 1) in;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref seed, key, counter;
  bool is_wide;
} p;

uvec2 load_seed(uint i) {
  uint low = load_word(p.seed, p.is_wide ? 2u * i : i);
  return uvec2(low, p.is_wide ? load_word(p.seed, 2u * i + 1u) : uint(int(low) >> 31));
}

void main() {
  uvec4 mixed = philox_block(uvec2(0x3ec8f720u, 0x02461e29u), uvec4(load_seed(0u), load_seed(1u)), 0u);
  [[unroll]] for (uint i = 0u; i < 2u; ++i) {
    store_word(p.key, i, mixed[i]);
    store_word(p.counter, i, 0u);
    store_word(p.counter, 2u + i, mixed[2u + i]);
  }
}

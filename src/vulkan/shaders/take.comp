// Copies the rows that ids name. An invocation moves one grain: a byte, a word or a quad.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "number.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint kGrainBytes = 4u;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref rows, ids, result;  // [batch, outer, extent, width], [batch, picks] and [batch, outer, picks, width].
  bool ids_are_wide;
  uint outer, extent, picks, width, count;  // The last two count grains.
} p;

void main() {
  uint at = GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (at >= p.count) return;
  uint row = at / p.width;
  uint block = row / p.picks;
  uint id = load_id(p.ids_are_wide, p.ids, block / p.outer * p.picks + row % p.picks);
  if (id >= p.extent) {
    fault();
    return;
  }
  uint source = (block * p.extent + id) * p.width + at % p.width;
  switch (kGrainBytes) {
    case 1u: store_byte(p.result, at, load_byte(p.rows, source)); break;
    case 4u: store_word(p.result, at, load_word(p.rows, source)); break;
    default: store_words(p.result, 4u * at, load_words(p.rows, 4u * source));
  }
}

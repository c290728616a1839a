// The place of the first extreme along the middle of [outer, extent, inner]. Some lanes share a part of a
// line. A second launch chooses among the places that the parts found.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "number.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint kType = kFloat32;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref elements, result;  // The result is int64 [outer, parts, inner].
  Ref candidates;        // Likewise, [outer, count, inner].
  bool has_candidates, seeks_minimum;
  uint outer, extent, inner;
  uint count, part, parts;  // The places to look at, and how they are split.
  uint lanes;               // A power of two.
} p;

shared uvec3 bests[gl_WorkGroupSize.x];  // A score, and its place.

// The highest score wins. NaN has that of the infinity that never does.
uvec2 score_of(Number x) {
  if (kType == kFloat32 && is_nan_word(x.x)) x.x = p.seeks_minimum ? 0x7f800000u : 0xff800000u;
  uvec2 order = kType == kInt64 ? uvec2(x.x, order_of(kInt32, x.y)) : uvec2(order_of(kType, x.x), 0u);
  return p.seeks_minimum ? ~order : order;
}

uvec3 better(uvec3 a, uvec3 b) { return is_below(a.xy, b.xy) || (a.xy == b.xy && b.z < a.z) ? b : a; }

void main() {
  // Neighbouring invocations read neighbouring elements.
  uint own = gl_LocalInvocationID.x;
  uint tasks = gl_WorkGroupSize.x / p.lanes;
  uint spacing = p.inner == 1u ? 1u : tasks;
  uint lane = own / spacing % p.lanes;
  uint task = GROUP_INDEX * tasks + (p.inner == 1u ? own / p.lanes : own % tasks);
  uint block = task / p.inner / p.parts, column = task % p.inner;
  uint first = task / p.inner % p.parts * p.part;
  uint end = block < p.outer ? min(first + p.part, p.count) : 0u;

  uvec3 best = uvec3(0u, 0u, 0xffffffffu);
  for (uint i = first + lane; i < end; i += p.lanes) {
    uint place =
        p.has_candidates ? load_word(p.candidates, 2u * ((block * p.count + i) * p.inner + column)) : i;
    Number x = load_number(kType, p.elements, (block * p.extent + place) * p.inner + column);
    best = better(best, uvec3(score_of(x), place));
  }
  for (uint stride = p.lanes / 2u; stride > 0u; stride /= 2u) {
    if (stride <= lane && lane < 2u * stride) bests[own] = best;
    barrier();
    if (lane < stride) best = better(best, bests[own + stride * spacing]);
  }
  if (lane == 0u && block < p.outer)
    store_number(kInt64, p.result, task, Number(first < end ? best.z : 0u, 0u));
}

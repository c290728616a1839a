// Lays a recurrent kernel out as [depth, padded] quads, for a time loop that reads it again at each step.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "recurrent_weights.glsl"

layout(local_size_x = 256) in;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref kernel, quads;
  uint gates, units, padded, depth;
  bool is_backward;
} p;

void main() {
  uint at = GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (at >= p.depth * p.padded) return;
  store_floats(p.quads, 4u * at,
               gather_weights(p.kernel, p.gates, p.units, p.is_backward, at / p.padded, at % p.padded));
}

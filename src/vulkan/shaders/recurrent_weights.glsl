// A recurrent kernel, as the quads that the time loop multiplies by. A quad's lanes are the gates or, for the
// simple cell, which has one gate, four neighbours along the depth.
#ifndef RECURRENT_WEIGHTS_GLSL
#define RECURRENT_WEIGHTS_GLSL

#include "common.glsl"

// From the kernel [units, gates * units]: what leads from quad `k` of the depth to `unit`. Zero past the
// edges.
vec4 gather_weights(Ref kernel, uint gates, uint units, bool is_backward, uint k, uint unit) {
  vec4 quad = vec4(0.0);
  [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
    uint gate = gates == 1u ? 0u : lane;
    uint other = gates == 1u ? 4u * k + lane : k;
    uvec2 place = min(is_backward ? uvec2(unit, other) : uvec2(other, unit), units - 1u);
    if (gate < gates) {
      float weight = load_float(kernel, (place.x * gates + gate) * units + place.y);
      quad[lane] = max(other, unit) < units ? weight : 0.0;
    }
  }
  return quad;
}

#endif

// A depthwise convolution, or its gradient by the input. An invocation has four channels of a strip of
// pixels, which are neighbours within their phase and so share their weights.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "chain.glsl"
#include "quads.glsl"
#include "stencil.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const uint kStrip = 1;
layout(constant_id = 4) const bool kHasQuads = false;

layout(push_constant) uniform Parameters {
  uint first_group;
  uint result;
  Ref image, weights;
  uint batch, channels, strips;  // In a row, of all its phases.
  Axis y, x;
} p;

void main() {
  const Spot spot =
      find_spot(GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x, p.y.results, p.strips, p.channels);
  if (spot.image >= p.batch) return;
  const Phase down = find_phase(p.y, spot.y % p.y.phase_count);
  const Phase across = find_phase(p.x, spot.x % p.x.phase_count);
  const uint first = spot.x / p.x.phase_count * kStrip;

  vec4 sums[kStrip];
  [[unroll]] for (uint i = 0; i < kStrip; ++i) sums[i] = vec4(0.0);
  for (uint row = 0; row < down.taps; ++row) {
    const uint y = down.origin + spot.y / p.y.phase_count * p.y.source_step + row * p.y.tap_step;
    if (y >= p.y.sources) continue;
    const uint line = (spot.image * p.y.sources + y) * p.x.sources;
    const uint first_tap = (down.first_tap + row * p.y.tap_period) * p.x.taps + across.first_tap;
    for (uint column = 0; column < across.taps; ++column) {
      const uint tap = first_tap + column * p.x.tap_period;
      const vec4 weight = load_quad(p.weights, kHasQuads, tap * p.channels + spot.channel, spot.count);
      [[unroll]] for (uint i = 0; i < kStrip; ++i) {
        const uint x = across.origin + (first + i) * p.x.source_step + column * p.x.tap_step;
        const uint index = (line + min(x, p.x.sources - 1)) * p.channels + spot.channel;
        const vec4 sum = fma(load_quad(p.image, kHasQuads, index, spot.count), weight, sums[i]);
        sums[i] = x < p.x.sources ? sum : sums[i];
      }
    }
  }

  const uint line = (spot.image * p.y.results + spot.y) * p.x.results + across.first;
  [[dont_unroll]] for (uint i = first; i < min(first + kStrip, across.count); ++i) {
    finish(p.result, (line + i * p.x.phase_count) * p.channels + spot.channel, spot.count, sums[0]);
    [[unroll]] for (uint j = 1; j < kStrip; ++j) sums[j - 1] = sums[j];
  }
}

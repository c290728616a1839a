// The gradient of a depthwise filter. A workgroup has kTaps taps of some channels, for a part of the pixels.
// Its invocations sit `wide` quads of channels by as many pixels as that leaves.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "chain.glsl"
#include "quads.glsl"
#include "stencil.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const uint kInvocations = 1;  // Metal cannot size an array by the built-in.
layout(constant_id = 4) const uint kTaps = 1;
layout(constant_id = 5) const bool kHasQuads = false;

layout(push_constant) uniform Parameters {
  uint first_group;
  uint result;
  Ref image, gradient;
  uint pixels, part_pixels, channels, wide;
  Axis y, x;
} p;

shared vec4 staged[kTaps][kInvocations];

void main() {
  const uint taps = p.y.taps * p.x.taps;
  const uint bands = divide_up(p.channels, 4 * p.wide);
  const uint batches = divide_up(taps, kTaps);
  const uint first_tap = GROUP_INDEX % batches * kTaps;
  const uint part = GROUP_INDEX / batches / bands;
  const uint lane = gl_LocalInvocationID.x % p.wide;
  const uint channel = 4 * (GROUP_INDEX / batches % bands * p.wide + lane);
  const int count = min(int(p.channels - channel), 4);
  const uint seat = gl_LocalInvocationID.x / p.wide;
  const uint seats = kInvocations / p.wide;

  const uvec2 origin = uvec2(find_phase(p.y, 0).origin, find_phase(p.x, 0).origin);
  const uvec2 size = uvec2(p.y.sources, p.x.sources);
  uvec2 offsets[kTaps];
  vec4 sums[kTaps];
  [[unroll]] for (uint i = 0; i < kTaps; ++i) {
    const uint tap = min(first_tap + i, taps - 1);
    offsets[i] = origin + uvec2(tap / p.x.taps * p.y.tap_step, tap % p.x.taps * p.x.tap_step);
    sums[i] = vec4(0.0);
  }

  const Divisor by_width = divisor_of(p.x.results);
  const Divisor by_height = divisor_of(p.y.results);
  const uint end = count > 0 ? min((part + 1) * p.part_pixels, p.pixels) : 0;
  for (uint pixel = part * p.part_pixels + seat; pixel < end; pixel += seats) {
    const uvec2 line = divide(pixel, by_width);
    const uvec2 image = divide(line.x, by_height);
    const vec4 gradient = load_quad(p.gradient, kHasQuads, pixel * p.channels + channel, count);
    [[unroll]] for (uint i = 0; i < kTaps; ++i) {
      const uvec2 place = uvec2(image.y * p.y.source_step, line.y * p.x.source_step) + offsets[i];
      const uvec2 inside = min(place, size - 1);
      const uint index = ((image.x * size.x + inside.x) * size.y + inside.y) * p.channels + channel;
      const vec4 sum = fma(load_quad(p.image, kHasQuads, index, count), gradient, sums[i]);
      sums[i] = place == inside ? sum : sums[i];
    }
  }

  [[unroll]] for (uint i = 0; i < kTaps; ++i) staged[i][gl_LocalInvocationID.x] = sums[i];
  barrier();
  [[dont_unroll]] for (uint i = seat; i < min(kTaps, taps - first_tap) && count > 0; i += seats) {
    vec4 total = vec4(0.0);
    for (uint other = lane; other < kInvocations; other += p.wide) total += staged[i][other];
    finish(p.result, (part * taps + first_tap + i) * p.channels + channel, count, total);
  }
}

// ir::kResample. An invocation has four channels of one pixel of the result.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "quads.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const bool kHasQuads = false;

// `taps` has, for each place of the result and one more, the index in it of the first tap. A tap is a source
// and a weight.
struct Axis {
  Ref taps;
  uint sources, places;
};

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref result, images;
  uint batch, channels;
  bool interpolates;
  Axis y, x;
} p;

vec4 take_in(vec4 sum, vec4 value, float weight, bool is_first) {
  if (!p.interpolates) return sum + value * weight;
  precise const vec4 mixed = sum + (value - sum) * weight;
  return is_first ? value : mixed;
}

void main() {
  const Spot spot = find_spot(GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x, p.y.places,
                              p.x.places, p.channels);
  if (spot.image >= p.batch) return;
  const uvec2 down = uvec2(load_word(p.y.taps, spot.y), load_word(p.y.taps, spot.y + 1));
  const uvec2 across = uvec2(load_word(p.x.taps, spot.x), load_word(p.x.taps, spot.x + 1));
  vec4 total = vec4(0.0);
  for (uint row = down.x; row < down.y; row += 2) {
    const uint line = (spot.image * p.y.sources + load_word(p.y.taps, row)) * p.x.sources;
    vec4 sum = vec4(0.0);
    for (uint column = across.x; column < across.y; column += 2) {
      const uint index = (line + load_word(p.x.taps, column)) * p.channels + spot.channel;
      sum = take_in(sum, load_quad(p.images, kHasQuads, index, spot.count), load_float(p.x.taps, column + 1),
                    column == across.x);
    }
    total = take_in(total, sum, load_float(p.y.taps, row + 1), row == down.x);
  }
  const uint pixel = (spot.image * p.y.places + spot.y) * p.x.places + spot.x;
  store_quad(p.result, kHasQuads, pixel * p.channels + spot.channel, spot.count, total);
}

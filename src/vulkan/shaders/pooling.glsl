// What pooling and its gradients share. An invocation has four channels of one pixel of the result.
#ifndef POOLING_GLSL
#define POOLING_GLSL

#include "quads.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const bool kHasQuads = false;
layout(constant_id = 4) const uint kKind = 0;

// As ir::PoolAxis.
struct Axis {
  uint places, windows, size, stride, before;
};

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref result, source, other;
  uint batch, channels;
  Axis y, x;
} p;

Spot find_spot(uint height, uint width) {
  return find_spot(GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x, height, width, p.channels);
}

uint index_in_images(Spot spot, uint y, uint x) {
  return ((spot.image * p.y.places + y) * p.x.places + x) * p.channels + spot.channel;
}

uint index_in_pooled(Spot spot, uint y, uint x) {
  return ((spot.image * p.y.windows + y) * p.x.windows + x) * p.channels + spot.channel;
}

// The places [x, y) of the image.
uvec2 covered_by(Axis axis, uint window) {
  const uint start = window * axis.stride;
  return uvec2(max(start, axis.before), min(start + axis.size, axis.places + axis.before)) - axis.before;
}

float area_of(uvec2 rows, uvec2 columns) { return float((rows.y - rows.x) * (columns.y - columns.x)); }

// For each channel of a window, the largest value and the index of the quad that has it: see ir::Pooling.
vec4 find_largest(Ref images, Spot spot, uvec2 rows, uvec2 columns, out uvec4 winners) {
  vec4 largest = vec4(uintBitsToFloat(0xff7fffffu));
  winners = uvec4(index_in_images(spot, rows.x, columns.x));
  for (uint y = rows.x; y < rows.y; ++y) {
    for (uint x = columns.x; x < columns.y; ++x) {
      const uint index = index_in_images(spot, y, x);
      const vec4 value = load_quad(images, kHasQuads, index, spot.count);
      const bvec4 wins = greaterThan(value, largest);
      largest = mix(largest, value, wins);
      winners = mix(winners, uvec4(index), wins);
    }
  }
  return largest;
}

// Makes an index the bits of a normal float, which no device flushes to zero.
const uint kMark = 1u << 30;

#endif

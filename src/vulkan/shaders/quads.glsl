// Four neighbouring floats, of which the first `count` exist. If a tensor `has_quads`, they are aligned and
// exist all or not at all, and one access moves them.
#ifndef QUADS_GLSL
#define QUADS_GLSL

#include "common.glsl"

// Gives zeros for the others.
vec4 load_quad(Ref ref, bool has_quads, uint index, int count) {
  vec4 value = vec4(0.0);
  if (has_quads) {
    if (count > 0) value = load_floats(ref, index);
  } else {
    [[unroll]] for (int i = 0; i < 4; ++i) {
      if (i < count) value[i] = load_float(ref, index + i);
    }
  }
  return value;
}

void store_quad(Ref ref, bool has_quads, uint index, int count, vec4 value) {
  if (has_quads) {
    if (count > 0) store_floats(ref, index, value);
  } else {
    [[unroll]] for (int i = 0; i < 4; ++i) {
      if (i < count) store_float(ref, index + i, value[i]);
    }
  }
}

// A quad from each of four rows of a matrix, which are `stride` apart. `corner` and `size` are (row, column).
mat4 read_matrix(Ref memory, bool has_quads, uint start, uint stride, uvec2 corner, uvec2 size) {
  mat4 value;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    value[i] = load_quad(memory, has_quads, start + (corner.x + i) * stride + corner.y,
                         corner.x + i < size.x ? int(size.y - corner.y) : 0);
  }
  return value;
}

// Four channels of a pixel of [batch, height, width, channels].
struct Spot {
  uint image, y, x, channel;
  int count;
};

// Neighbouring invocations get neighbouring memory.
Spot find_spot(uint number, uint height, uint width, uint channels) {
  const uint quads_in_pixel = divide_up(channels, 4u);
  const uint pixel = number / quads_in_pixel;
  const uint line = pixel / width;
  const uint channel = number % quads_in_pixel * 4u;
  return Spot(line / height, line % height, pixel % width, channel, int(min(channels - channel, 4u)));
}

#endif

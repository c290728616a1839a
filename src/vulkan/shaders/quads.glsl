// Four neighbouring floats, of which the first `count` exist. If a tensor `has_quads`, they are aligned and
// exist all or not at all, and one access moves them.
//
// No load is under a branch, so that several can be in flight together: what does not exist is read
// elsewhere.
#ifndef QUADS_GLSL
#define QUADS_GLSL

#include "common.glsl"

// `count` is at least 1.
vec4 load_quad(Ref ref, bool has_quads, uint index, int count) {
  if (has_quads) return load_floats(ref, index);
  vec4 value;
  [[unroll]] for (int i = 0; i < 4; ++i) value[i] = load_float(ref, index + min(i, count - 1));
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

// Four quads on their way from memory. Only `arrived` waits for them.
struct Fetch {
  mat4 quads;
  uint missing;  // A bit for each float.
};

// Adds quad `i`, or its float `j` unless it `has_quads`. The tensor must not be empty.
void fetch_into(inout Fetch fetch, uint i, uint j, Ref ref, bool has_quads, uint index, bool exists) {
  if (has_quads) {
    fetch.quads[i] = load_floats(ref, exists ? index : 0);
  } else {
    fetch.quads[i][j] = load_float(ref, exists ? index : 0);
  }
  fetch.missing |= exists ? 0 : (has_quads ? 15u : 1u) << (4 * i + j);
}

// With zeros for what is missing.
mat4 arrived(Fetch fetch) {
  [[dont_flatten]] if (fetch.missing != 0) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const bvec4 is_missing = notEqual(fetch.missing & uvec4(1, 2, 4, 8) << 4 * i, uvec4(0));
      fetch.quads[i] = mix(fetch.quads[i], vec4(0.0), is_missing);
    }
  }
  return fetch.quads;
}

// A quad from each of four rows of a matrix, which are `stride` apart. `corner` and `size` are (row, column).
Fetch fetch_matrix(Ref memory, bool has_quads, uint start, uint stride, uvec2 corner, uvec2 size) {
  const uint first = start + corner.x * stride + corner.y;
  Fetch fetch = Fetch(mat4(0.0), 0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    [[unroll]] for (uint j = 0; j < (has_quads ? 1 : 4); ++j) {
      fetch_into(fetch, i, j, memory, has_quads, first + i * stride + j,
                 all(lessThan(corner + uvec2(i, j), size)));
    }
  }
  return fetch;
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

// A window on words whose rows lie together in the source, and whose columns lie together in the result. A
// tile passes through shared memory, so that both sides are reached in whole lines.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "common.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const uint kSide = 1;

const uint kOtherAxes = 6;

struct Axis {
  uint size, source_stride, result_stride;
};

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref result, source;
  uint offset;
  Axis rows, columns, others[kOtherAxes];
} p;

shared uint tile[kSide * (kSide + 1)];  // The padding spreads a column over all banks.

void main() {
  const uvec2 size = uvec2(p.rows.size, p.columns.size);
  const uvec2 tiles = (size + kSide - 1) / kSide;
  const uvec2 corner = uvec2(GROUP_INDEX / tiles.y % tiles.x, GROUP_INDEX % tiles.y) * kSide;
  uint source = p.offset, result = 0;
  uint rest = GROUP_INDEX / (tiles.x * tiles.y);
  for (uint i = 0; rest > 0; ++i) {
    source += rest % p.others[i].size * p.others[i].source_stride;
    result += rest % p.others[i].size * p.others[i].result_stride;
    rest /= p.others[i].size;
  }

  const uint lines = gl_WorkGroupSize.x / kSide;
  const uint lane = gl_LocalInvocationID.x % kSide;
  [[unroll]] for (uint first = 0; first < kSide; first += lines) {
    const uint line = first + gl_LocalInvocationID.x / kSide;
    const uvec2 at = min(corner + uvec2(lane, line), size - 1);
    tile[line * (kSide + 1) + lane] = load_word(p.source, source + at.x + at.y * p.columns.source_stride);
  }
  barrier();
  [[unroll]] for (uint first = 0; first < kSide; first += lines) {
    const uint line = first + gl_LocalInvocationID.x / kSide;
    const uvec2 at = corner + uvec2(line, lane);
    if (all(lessThan(at, size))) {
      store_word(p.result, result + at.x * p.rows.result_stride + at.y, tile[lane * (kSide + 1) + line]);
    }
  }
}

// Pools the images `source`.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "pooling.glsl"

const uint kMaximum = 0;
const uint kAverage = 1;
const uint kTangent = 2;  // What `other` has at the maximum's place.
const uint kWinners = 3;  // That place.

vec4 average(Spot spot, uvec2 rows, uvec2 columns) {
  vec4 total = vec4(0.0);
  for (uint y = rows.x; y < rows.y; ++y) {
    vec4 sum = vec4(0.0);
    for (uint x = columns.x; x < columns.y; ++x) {
      sum += load_quad(p.source, kHasQuads, index_in_images(spot, y, x), spot.count);
    }
    total += sum;
  }
  return total / area_of(rows, columns);
}

void main() {
  const Spot spot = find_spot(p.y.windows, p.x.windows);
  if (spot.image >= p.batch) return;
  const uvec2 rows = covered_by(p.y, spot.y);
  const uvec2 columns = covered_by(p.x, spot.x);
  uvec4 winners;
  vec4 value =
      kKind == kAverage ? average(spot, rows, columns) : find_largest(p.source, spot, rows, columns, winners);
  if (kKind == kWinners) value = uintBitsToFloat(winners | kMark);
  if (kKind == kTangent) {
    [[unroll]] for (int i = 0; i < 4; ++i) {
      if (i < spot.count) value[i] = load_float(p.other, winners[i] + i);
    }
  }
  store_quad(p.result, kHasQuads, index_in_pooled(spot, spot.y, spot.x), spot.count, value);
}

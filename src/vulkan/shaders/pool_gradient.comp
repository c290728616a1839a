// Each pixel of the images gathers its share of the cotangent `source`, from the windows that cover it.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "pooling.glsl"

const uint kAverage = 0;
const uint kSearch = 1;  // For the maximum, in the images `other`.
const uint kLookUp = 2;  // Its place, in the winners `other`.

// The windows [x, y).
uvec2 covering(Axis axis, uint place) {
  const uint padded = place + axis.before;
  return uvec2(padded < axis.size ? 0 : (padded - axis.size) / axis.stride + 1,
               min(padded / axis.stride + 1, axis.windows));
}

void main() {
  const Spot spot = find_spot(p.y.places, p.x.places);
  if (spot.image >= p.batch) return;
  const uint index = index_in_images(spot, spot.y, spot.x);
  const uvec2 down = covering(p.y, spot.y);
  const uvec2 across = covering(p.x, spot.x);
  vec4 sum = vec4(0.0);
  for (uint y = down.x; y < down.y; ++y) {
    for (uint x = across.x; x < across.y; ++x) {
      const uint window = index_in_pooled(spot, y, x);
      const vec4 cotangent = load_quad(p.source, kHasQuads, window, spot.count);
      if (kKind == kAverage) {
        sum += cotangent / area_of(covered_by(p.y, y), covered_by(p.x, x));
        continue;
      }
      uvec4 winners;
      if (kKind == kSearch) {
        find_largest(p.other, spot, covered_by(p.y, y), covered_by(p.x, x), winners);
      } else {
        winners = floatBitsToUint(load_quad(p.other, kHasQuads, window, spot.count)) & ~kMark;
      }
      sum += mix(vec4(0.0), cotangent, equal(winners, uvec4(index)));
    }
  }
  store_quad(p.result, kHasQuads, index, spot.count, sum);
}

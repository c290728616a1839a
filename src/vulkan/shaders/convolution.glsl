// A convolution or one of its gradients, as a product whose A is the patches of an image, read in place:
//
//   to the output, or the input:  [pixels, taps and channels] by the filter
//   to the filter:                [taps and channels, pixels] by the output's gradient
//
// An item is one group of channels and one phase along each axis.

#include "chain.glsl"
#include "math.glsl"
#include "stencil.glsl"
#include "tile.glsl"

layout(constant_id = 14) const uint kTarget = 0;
const bool kIsToInput = kTarget == 1;
const bool kIsToFilter = kTarget == 2;

layout(push_constant) uniform Parameters {
  uint first_group;
  Tiling tiling;
  Ref image, b;
  uint batch, groups, channels;  // The image's, in each group.
  Axis y, x;
} p;

uint group, first_depth, end_depth;
Phase down, across;
Divisor by_width, by_height, by_channels, by_taps;

// A place in the image is (y, x, index), and is the sum of a pixel's and a tap's. Both of those may be
// nowhere.
const uint kNowhere = 1u << 30;
uvec3 fixed_places[4];  // Those of the invocation's rows of A.

bool is_inside(uvec3 place) { return place.x < p.y.sources && place.y < p.x.sources; }

uvec3 place_at(uint image, uint y, uint x, uint channel, bool exists) {
  return uvec3(exists ? y : kNowhere, x,
               ((image * p.y.sources + y) * p.x.sources + x) * (p.groups * p.channels) + channel);
}

// (image, y, x) within the phase.
uvec3 split_pixel(uint pixel) {
  const uvec2 line = divide(pixel, by_width);
  return uvec3(divide(line.x, by_height), line.y);
}

// (y, x, channel) within the phase.
uvec3 split_tap(uint tap) {
  const uvec2 whole = divide(tap, by_channels);
  return uvec3(divide(whole.x, by_taps), whole.y);
}

uvec3 pixel_place(uint pixel, uint end) {
  const uvec3 at = split_pixel(pixel);
  return place_at(at.x, down.origin + at.y * p.y.source_step, across.origin + at.z * p.x.source_step,
                  group * p.channels, pixel < end);
}

uvec3 tap_place(uint tap, uint end) {
  const uvec3 at = split_tap(tap);
  return place_at(0, at.x * p.y.tap_step, at.y * p.x.tap_step, at.z, tap < end);
}

uvec3 row_place(uint row, uint end) { return kIsToFilter ? tap_place(row, end) : pixel_place(row, end); }
uvec3 depth_place(uint k, uint end) { return kIsToFilter ? pixel_place(k, end) : tap_place(k, end); }

uint index_in_b(uint depth, uint column) {
  if (!kIsToInput) return (depth * p.groups + group) * p.tiling.columns + column;
  const uvec3 at = split_tap(depth);
  const uint tap =
      (down.first_tap + at.x * p.y.tap_period) * p.x.taps + across.first_tap + at.y * p.x.tap_period;
  return ((tap * p.tiling.columns + column) * p.groups + group) * p.channels + at.z;
}

// A quad for each of four pixels.
Fetch fetch_patches(uint depth, uint end) {
  uvec3 moving_places[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) moving_places[i] = depth_place(depth + i, end);
  Fetch fetch = Fetch(mat4(0.0), 0);
  [[unroll]] for (uint pixel = 0; pixel < 4; ++pixel) {
    [[unroll]] for (uint tap = 0; tap < (kAHasQuads ? 1 : 4); ++tap) {
      const uvec3 place = fixed_places[kIsToFilter ? tap : pixel] + moving_places[kIsToFilter ? pixel : tap];
      fetch_into(fetch, pixel, tap, p.image, kAHasQuads, place.z, is_inside(place));
    }
  }
  return fetch;
}

// A quad for each of four input channels.
Fetch fetch_turned_filter(uint depth, uint end, uint column) {
  Fetch fetch = Fetch(mat4(0.0), 0);
  [[unroll]] for (uint k = 0; k < (kBHasQuads ? 1 : 4); ++k) {
    const uint first = index_in_b(depth + k, column);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      fetch_into(fetch, i, k, p.b, kBHasQuads, first + i * p.groups * p.channels,
                 depth + k < end && column + i < p.tiling.columns);
    }
  }
  return fetch;
}

Fetch fetch_block(uint depth, uint end) {
  if (block.is_a) return fetch_patches(depth, end);
  const uint column = share.column + block.line;
  if (kIsToInput) return fetch_turned_filter(depth, end, column);
  return fetch_matrix(p.b, kBHasQuads, group * p.tiling.columns, p.groups * p.tiling.columns,
                      uvec2(depth, column), uvec2(end, p.tiling.columns));
}

// Taps outside the image have no terms, but the tile took them for zeros, and zero times infinity is NaN. So
// a NaN is checked, term by term. That ends at once in a model that has diverged; if it drags on, the CPU
// takes the step.
uint terms_left = 16384;

float sum_plainly(uint row, uint column) {
  const uvec3 start = row_place(row, row + 1);
  float sum = 0.0;
  for (uint k = first_depth; k < end_depth && !is_nan(sum) && terms_left > 0; ++k) {
    const uvec3 place = start + depth_place(k, end_depth);
    if (is_inside(place)) sum += load_float(p.image, place.z) * load_float(p.b, index_in_b(k, column));
    if (--terms_left == 0) fault();
  }
  return sum;
}

void write_quad(uint row, uint column, uint count, vec4 value) {
  if (is_nan(value.x + value.y + value.z + value.w)) {
    [[dont_unroll]] for (uint i = 0; i < count; ++i) {
      if (is_nan(value[i])) value[i] = sum_plainly(row, column + i);
    }
  }
  if (kIsToInput) {
    const uvec3 at = split_pixel(row);
    row = (at.x * p.y.results + down.first + at.y * p.y.phase_count) * p.x.results + across.first +
          at.z * p.x.phase_count;
  }
  const uint index = (row * p.groups + group) * p.tiling.columns + column;
  finish(p.tiling.result, share.part * p.tiling.part_stride + index, count, value);
}

void main() {
  find_share(GROUP_INDEX, p.tiling);
  group = share.item % p.groups;
  down = find_phase(p.y, share.item / p.groups / p.x.phase_count);
  across = find_phase(p.x, share.item / p.groups % p.x.phase_count);
  const uint pixels = p.batch * down.count * across.count;
  const uint taps = down.taps * across.taps * p.channels;
  const uint rows = kIsToFilter ? taps : pixels;
  if (share.row >= rows) return;  // The tiles are counted for the largest phase.

  by_width = divisor_of(across.count);
  by_height = divisor_of(down.count);
  by_channels = divisor_of(p.channels);
  by_taps = divisor_of(across.taps);
  find_block(!kIsToFilter, kIsToInput);
  [[unroll]] for (uint i = 0; i < 4; ++i) fixed_places[i] = row_place(share.row + block.line + i, rows);
  first_depth = share.part * p.tiling.part_depth;
  end_depth = min(first_depth + p.tiling.part_depth, kIsToFilter ? pixels : taps);
  multiply_tile(first_depth, end_depth, uvec2(rows, p.tiling.columns));
  report_overflow(p.tiling);
}

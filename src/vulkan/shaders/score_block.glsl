// A workgroup's block of whole rows of scores, and all that its invocations do together: products, and
// reductions along the rows. Each invocation has 4 by 4 scores in a mat4, whose [i] is a row. The functions
// that use shared memory start with a barrier, and all invocations must call them.
#ifndef SCORE_BLOCK_GLSL
#define SCORE_BLOCK_GLSL

#include "math.glsl"
#include "quads.glsl"

layout(local_size_x_id = 2) in;
layout(constant_id = 3) const uint kInvocations = 64;
layout(constant_id = 4) const bool kHasQuads = false;  // All factors and results.

// Each row of a mat4 has a plane, in which the lines are an odd number of quads apart. So neighbours use
// different banks, whether they go along a line or across.
const uint kPlane = kInvocations * 3 / 2;
shared vec4 staged[4][kPlane];

// All these are (row, column).
uvec2 size;    // Of an item's scores.
uvec2 seats;   // The invocations that have scores.
uvec2 seat;    // This one's. A spare one's row is past those.
uvec2 corner;  // Its first score.
uint top;      // The block's first row.

struct Matrix {
  Ref memory;
  uint start, row_stride, column_stride;
};

void stage(uint place, mat4 value) {
  [[unroll]] for (uint i = 0; i < 4; ++i) staged[i][place] = value[i];
}

mat4 staged_at(uint place) {
  return mat4(staged[0][place], staged[1][place], staged[2][place], staged[3][place]);
}

// Gives zeros past `end`.
mat4 read_block(Matrix matrix, uvec2 at, uvec2 end) {
  const bool is_turned = matrix.column_stride != 1;
  const uint stride = is_turned ? matrix.column_stride : matrix.row_stride;
  const mat4 value = arrived(fetch_matrix(matrix.memory, kHasQuads, matrix.start, stride,
                                          is_turned ? at.yx : at, is_turned ? end.yx : end));
  return is_turned ? transpose(value) : value;
}

void write_block(Matrix matrix, uvec2 at, uvec2 end, mat4 value) {
  uint stride = matrix.row_stride;
  if (matrix.column_stride != 1) {
    stride = matrix.column_stride;
    at = at.yx;
    end = end.yx;
    value = transpose(value);
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    store_quad(matrix.memory, kHasQuads, matrix.start + (at.x + i) * stride + at.y,
               at.x + i < end.x ? int(end.y - at.y) : 0, value[i]);
  }
}

void add_product(inout mat4 sums, mat4 left, mat4 right) {
  [[unroll]] for (uint k = 0; k < 4; ++k) {
    [[unroll]] for (uint i = 0; i < 4; ++i) sums[i] = fma(vec4(left[i][k]), right[k], sums[i]);
  }
}

// Puts `padding` in place of the scores that do not exist.
mat4 padded(mat4 scores, float padding) {
  const bvec4 is_past = greaterThanEqual(corner.y + uvec4(0, 1, 2, 3), uvec4(size.y));
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    scores[i] = mix(scores[i], vec4(padding), corner.x + i < size.x ? is_past : bvec4(true));
  }
  return scores;
}

// The maximum may drop NaN: it only keeps a softmax in range, and the sum then has the NaN.
vec4 merge(vec4 x, vec4 y, bool is_sum) { return is_sum ? x + y : max(x, y); }

mat4 reduce_rows(mat4 scores, bool is_sum) {
  const uint kFirstTotals = 8;
  const mat4 columns = transpose(padded(scores, is_sum ? 0.0 : -kInfinity));
  vec4 total = merge(merge(columns[0], columns[1], is_sum), merge(columns[2], columns[3], is_sum), is_sum);
  const uint line = min(seat.x, seats.x - 1) * (seats.y | 1);
  barrier();
  if (seat.x < seats.x) staged[0][line + seat.y] = total;
  barrier();
  if (seat.x < seats.x && seat.y < kFirstTotals) {
    for (uint i = seat.y + kFirstTotals; i < seats.y; i += kFirstTotals) {
      total = merge(total, staged[0][line + i], is_sum);
    }
    staged[1][line + seat.y] = total;
  }
  barrier();
  total = staged[1][line];
  for (uint i = 1; i < min(seats.y, kFirstTotals); ++i) total = merge(total, staged[1][line + i], is_sum);
  return mat4(total.xxxx, total.yyyy, total.zzzz, total.wwww);
}

// left [rows, depth] by the transposed right [columns, depth]. Both pass through shared memory, as much of
// the depth at a time as fits.
mat4 make_scores(Matrix left, Matrix right, uint depth) {
  const uint lines = seats.x + seats.y;
  const uint pitch = lines | 1;
  mat4 sums = mat4(0.0);
  for (uint first = 0; first < depth; first += 4 * (kPlane / pitch)) {
    const uint count = min(kPlane / pitch, divide_up(depth - first, 4));
    barrier();
    for (uint number = gl_LocalInvocationID.x; number < lines * count; number += kInvocations) {
      const uint line = number / count, k = number % count;
      if (line < seats.x) {
        stage(k * pitch + line, read_block(left, uvec2(top + 4 * line, first + 4 * k), uvec2(size.x, depth)));
      } else {
        const uvec2 at = uvec2(4 * (line - seats.x), first + 4 * k);
        stage(k * pitch + line, transpose(read_block(right, at, uvec2(size.y, depth))));
      }
    }
    barrier();
    for (uint k = 0; k < count; ++k) {
      add_product(sums, staged_at(k * pitch + min(seat.x, seats.x - 1)),
                  staged_at(k * pitch + seats.x + seat.y));
    }
  }
  return sums;
}

// The scores by factor [columns, depth], or their transposition by factor [rows, depth] if it `sums_rows`,
// which is added to what the blocks before have left if it `continues`. An invocation makes 4 by 4 results.
// Where those are few, several share out the terms of each.
void multiply_scores(mat4 scores, bool sums_rows, Matrix factor, Matrix result, uint depth, bool continues) {
  const uint kMostSlices = 16;
  const uint pitch = seats.y | 1;
  barrier();
  if (seat.x < seats.x)
    stage(seat.x * pitch + seat.y, sums_rows ? transpose(padded(scores, 0.0)) : padded(scores, 0.0));
  barrier();

  // From here on, pairs are (the axis that stays, the one that is summed).
  const uvec2 counts = sums_rows ? seats.yx : seats;
  const uvec2 strides = sums_rows ? uvec2(1, pitch) : uvec2(pitch, 1);
  const uvec2 firsts = sums_rows ? uvec2(0, top) : uvec2(top, 0);
  const uvec2 ends = sums_rows ? size.yx : size;
  const uint wide = divide_up(depth, 4);
  const uint tiles = counts.x * wide;
  const uint slices = clamp(kInvocations / tiles, 1, min(counts.y, kMostSlices));
  for (uint first = 0; first < tiles; first += kInvocations) {
    const uint number = first + gl_LocalInvocationID.x;
    const uint slice = number / tiles, line = number % tiles / wide, column = number % wide * 4;
    const uvec2 at = uvec2(firsts.x + 4 * line, column);
    mat4 sums = mat4(0.0);
    if (continues && slice == 0) sums = read_block(result, at, uvec2(ends.x, depth));
    for (uint k = slice; k < counts.y && slice < slices; k += slices) {
      add_product(sums, staged_at(line * strides.x + k * strides.y),
                  read_block(factor, uvec2(firsts.y + 4 * k, column), uvec2(ends.y, depth)));
    }
    if (slices > 1) {  // Then this is the only round, and the scores are done with.
      barrier();
      stage(number, sums);
      barrier();
      for (uint other = 1; other < slices && slice == 0; ++other) sums += staged_at(other * tiles + number);
    }
    if (slice == 0) write_block(result, at, uvec2(ends.x, depth), sums);
  }
}

#endif

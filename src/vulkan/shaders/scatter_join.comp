// Adds up the pieces of each id that spans chunks. A workgroup takes some columns of the id, if any, that
// starts in its chunk and goes on past it.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "scatter.glsl"

shared Number sums[gl_WorkGroupSize.x];

void main() {
  uint tiles = divide_up(p.width, p.columns);
  uint chunk = GROUP_INDEX / tiles;
  uint border = (chunk + 1u) * p.chunk;
  uint id = id_at(border - 1u);
  // The same for the whole workgroup.
  if (id == kNegativeId || !continues(border, id) || continues(border - p.chunk, id)) return;

  uint own = gl_LocalInvocationID.x;
  uint column = GROUP_INDEX % tiles * p.columns + own % p.columns;
  uint end_chunk = column < p.width ? divide_up(find_place(p.ids, border, p.count, id, false), p.chunk) : 0u;
  Number sum = Number(0u);
  for (uint i = chunk + own / p.columns; i < end_chunk; i += gl_WorkGroupSize.x / p.columns) {
    sum = add_numbers(kType, sum, load_number(kType, p.pieces, piece_index(i, i > chunk, column)));
  }
  for (uint stride = gl_WorkGroupSize.x / 2u; stride >= p.columns; stride /= 2u) {
    if (stride <= own && own < 2u * stride) sums[own] = sum;
    barrier();
    if (own < stride) sum = add_numbers(kType, sum, sums[own + stride]);
  }
  if (own < p.columns && column < p.width) store_number(kType, p.result, id * p.width + column, sum);
}

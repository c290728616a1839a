// Sums each piece. That of an id which lies within one chunk is the result.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "scatter.glsl"

Number value_at(uint i, uint column) {
  return load_number(kType, p.values, load_word(p.positions, i) * p.width + column);
}

void main() {
  uint at = GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint first = at / p.width, column = at % p.width;
  if (first >= p.count) return;
  uint id = id_at(first);
  bool is_continued = continues(first, id);
  if (id == kNegativeId || (is_continued && first % p.chunk != 0u)) return;

  uint chunk = first / p.chunk;
  uint end = first + 1u;
  if (continues(end, id)) end = find_place(p.ids, end, min((chunk + 1u) * p.chunk, p.count), id, false);
  Number sum = Number(0u);
  uint i = first;
  for (; i + 4u <= end; i += 4u) {  // Four loads are in flight at once.
    Number terms[4];
    [[unroll]] for (uint j = 0u; j < 4u; ++j) terms[j] = value_at(i + j, column);
    [[unroll]] for (uint j = 0u; j < 4u; ++j) sum = add_numbers(kType, sum, terms[j]);
  }
  for (; i < end; ++i) sum = add_numbers(kType, sum, value_at(i, column));

  if (is_continued || continues(end, id)) {
    store_number(kType, p.pieces, piece_index(chunk, is_continued, column), sum);
  } else {
    store_number(kType, p.result, id * p.width + column, sum);
  }
}

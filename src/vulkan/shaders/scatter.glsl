// What the two passes of a scatter have in common. The ids are sorted, and cut into chunks. A piece is what
// one chunk has of one id.

#include "number.glsl"
#include "sorted.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint kType = kFloat32;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref ids, positions, values, result;
  Ref pieces;  // [chunks, 2, width]: the sum for an id that comes from the chunk before, and for one that
               // only goes on.
  uint count, width, chunk;
  uint columns;  // Of a workgroup in the second pass: a power of two.
} p;

uint id_at(uint i) { return load_word(p.ids, i); }

// Whether entry `i`, which may be one past the last, belongs with the one before it.
bool continues(uint i, uint id) { return 0u < i && i < p.count && id_at(i - 1u) == id && id_at(i) == id; }

uint piece_index(uint chunk, bool is_continued, uint column) {
  return (2u * chunk + (is_continued ? 0u : 1u)) * p.width + column;
}

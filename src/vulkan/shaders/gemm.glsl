// Products of stacks of matrices in memory.

#include "chain.glsl"
#include "tile.glsl"

// A line is what lies together in memory: it runs along the depth, or across it.
struct Factor {
  Ref memory;
  uint item_stride, line_stride;
  bool runs_deep;
};

layout(push_constant) uniform Parameters {
  uint first_group;
  Tiling tiling;
  uint depth;
  Factor a, b;
} p;

Fetch fetch_factor(Factor factor, bool has_quads, uvec2 corner, uvec2 size) {
  return fetch_matrix(factor.memory, has_quads, share.item * factor.item_stride, factor.line_stride,
                      factor.runs_deep ? corner.yx : corner, factor.runs_deep ? size.yx : size);
}

Fetch fetch_block(uint depth, uint end) {
  if (block.is_a) {
    return fetch_factor(p.a, kAHasQuads, uvec2(depth, share.row + block.line), uvec2(end, p.tiling.rows));
  }
  return fetch_factor(p.b, kBHasQuads, uvec2(depth, share.column + block.line), uvec2(end, p.tiling.columns));
}

void write_quad(uint row, uint column, uint count, vec4 value) {
  const uint index = (share.item * p.tiling.rows + row) * p.tiling.columns + column;
  finish(p.tiling.result, share.part * p.tiling.part_stride + index, count, value);
}

void main() {
  find_share(GROUP_INDEX, p.tiling);
  find_block(p.a.runs_deep, p.b.runs_deep);
  const uint first = share.part * p.tiling.part_depth;
  multiply_tile(first, min(first + p.tiling.part_depth, p.depth), uvec2(p.tiling.rows, p.tiling.columns));
  report_overflow(p.tiling);
}

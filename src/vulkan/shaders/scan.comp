// Running totals along the middle of [outer, extent, inner]. An invocation takes one piece of one line.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "number.glsl"

const uint kWhole = 0u, kTotals = 1u, kSeeded = 2u;  // Pass.

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint kType = kFloat32;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref elements, result;  // Under kTotals the result is [outer, pieces, inner], in the order of the scan.
  Ref seeds;             // Likewise: the total before each piece.
  uint pass;
  bool multiplies, is_exclusive, is_reverse;
  uint outer, extent, inner, piece, pieces;
} p;

void main() {
  uint own = GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint block = own / p.inner / p.pieces;
  if (block >= p.outer) return;
  uint first = own / p.inner % p.pieces * p.piece;
  uint count = min(p.piece, p.extent - first);
  uint at = (block * p.extent + (p.is_reverse ? p.extent - 1u - first : first)) * p.inner + own % p.inner;
  uint stride = p.is_reverse ? -p.inner : p.inner;

  Number total = p.pass == kSeeded ? load_number(kType, p.seeds, own)
                 : p.multiplies    ? one_of(kType)
                                   : Number(0u);
  for (uint done = 0u; done < count; done += 4u) {
    Number terms[4];  // A load after a store would wait for it.
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      terms[i] = load_number(kType, p.elements, at + min(done + i, count - 1u) * stride);
    }
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (done + i < count) {
        Number before = total;
        total = p.multiplies ? multiply_numbers(kType, total, terms[i]) : add_numbers(kType, total, terms[i]);
        if (p.pass != kTotals) {
          store_number(kType, p.result, at + (done + i) * stride, p.is_exclusive ? before : total);
        }
      }
    }
  }
  if (p.pass == kTotals) store_number(kType, p.result, own, total);
}

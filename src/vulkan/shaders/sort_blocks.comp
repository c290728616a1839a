// Makes a key of each element, and sorts runs of them in shared memory with a bitonic network. Equal keys
// keep their order. A block holds one run of a long row, or many short rows.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "number.glsl"

const uint kInvocations = 256u, kBlock = 1024u;
const uint kLargestFloats = 0u, kLargestIntegers = 1u, kNarrowIds = 2u, kWideIds = 3u;  // Order.

layout(local_size_x = kInvocations) in;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref elements, keys, positions;  // [rows, extent], and twice [rows, runs, kept].
  uint order, limit;
  uint rows, extent, runs, span, kept;  // A run has `span` places, a power of two.
} p;

shared uvec2 entries[kBlock];  // (position, key)

uint key_at(uint i) {
  if (p.order >= kNarrowIds) {
    uint id = load_id(p.order == kWideIds, p.elements, i);
    if (id >= p.limit && id != kNegativeId) fault();
    return id < p.limit ? id : kNegativeId;
  }
  uint bits = load_word(p.elements, i);
  if (p.order == kLargestIntegers) return ~order_of(kInt32, bits);
  return is_nan_word(bits) ? 0u : ~order_of(kFloat32, bits);
}

void main() {
  uint first_run = GROUP_INDEX * (kBlock / p.span);
  [[unroll]] for (uint first = 0u; first < kBlock; first += kInvocations) {
    uint i = first + gl_LocalInvocationID.x;
    uint run = first_run + i / p.span;
    uint row = run / p.runs;
    uint position = run % p.runs * p.span + i % p.span;
    bool exists = row < p.rows && position < p.extent;
    entries[i] = uvec2(position, exists ? key_at(row * p.extent + position) : 0xffffffffu);
  }
  barrier();

  // A merge first compares mirror images, so that every comparison goes the same way.
  for (uint size = 2u; size <= p.span; size *= 2u) {
    for (uint stride = size / 2u; stride > 0u; stride /= 2u) {
      [[unroll]] for (uint first = 0u; first < kBlock / 2u; first += kInvocations) {
        uint pair = first + gl_LocalInvocationID.x;
        uint low = 2u * pair - (pair & (stride - 1u));
        uint high = low ^ (2u * stride == size ? size - 1u : stride);
        uvec2 a = entries[low], b = entries[high];
        if (is_below(b, a)) {
          entries[low] = b;
          entries[high] = a;
        }
      }
      barrier();
    }
  }

  [[unroll]] for (uint first = 0u; first < kBlock; first += kInvocations) {
    uint i = first + gl_LocalInvocationID.x;
    uint run = first_run + i / p.span;
    if (run < p.rows * p.runs && i % p.span < p.kept) {
      store_word(p.positions, run * p.kept + i % p.span, entries[i].x);
      store_word(p.keys, run * p.kept + i % p.span, entries[i].y);
    }
  }
}

// Merges each `fan` neighbouring runs into one. An entry's new place is the number of entries that go before
// it, which it finds by bisecting the other runs.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "sorted.glsl"

layout(local_size_x = 256) in;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref keys, positions;                // [rows, runs, kept]
  Ref merged_keys, merged_positions;  // [rows, runs / fan, merged_kept]
  uint rows, extent, runs, span, kept, fan, merged_kept;
} p;

// The last run of a row may be short.
uint size_of(uint run) { return min(p.kept, p.extent - run * p.span); }

void main() {
  uint at = GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint row = at / p.kept / p.runs;
  uint run = at / p.kept % p.runs;
  uint place = at % p.kept;
  if (row >= p.rows || place >= size_of(run)) return;

  uint key = load_word(p.keys, at);
  uint merged = run / p.fan;
  uint end_run = min((merged + 1u) * p.fan, p.runs);
  for (uint other = merged * p.fan; other < end_run && place < p.merged_kept; ++other) {
    uint first = (row * p.runs + other) * p.kept;
    if (other != run) place += find_place(p.keys, first, first + size_of(other), key, other > run) - first;
  }
  if (place >= p.merged_kept) return;
  uint target = (row * divide_up(p.runs, p.fan) + merged) * p.merged_kept + place;
  store_word(p.merged_keys, target, key);
  store_word(p.merged_positions, target, load_word(p.positions, at));
}

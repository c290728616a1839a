// Runs several independent chains, each on workgroups of its own: see vulkan/job.h.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "chain.glsl"

layout(local_size_x = 256) in;

layout(push_constant) uniform Parameters {
  uint first_group;
  uint jobs, job_count;  // In the table, a quad for each: its first group, its description and its program.
} p;

shared uvec4 low_terms[gl_WorkGroupSize.x];
shared uvec4 high_terms[kHasWideTypes ? gl_WorkGroupSize.x : 1u];

uvec4 find_job(uint group) {
  uint first = 0u;
  for (uint count = p.job_count; count > 1u; count -= count >> 1) {
    if (table[p.jobs + first + (count >> 1)].x <= group) first += count >> 1;
  }
  return table[p.jobs + first];
}

// Combines the terms of invocations that are `apart` from one another, `1 << bits` of them, into the first.
Quad combine_across(uint function, uint type, Quad term, uint position, uint bits, uint apart) {
  const uint self = gl_LocalInvocationID.x;
  for (uint reach = (1u << bits) >> 1; reach > 0u; reach >>= 1) {
    // Each place is written once, and so needs no second barrier.
    if (position >= reach && position < 2u * reach) {
      low_terms[self] = term.low;
      if (kHasWideTypes) high_terms[self] = term.high;
    }
    barrier();
    if (position < reach) {
      const uint other = self + reach * apart;
      term = combine(function, type, term, Quad(low_terms[other], kHasWideTypes ? high_terms[other] : uvec4(0)));
    }
  }
  barrier();
  return term;
}

Quad combine_lanes(uint function, uint type, Quad x) {
  x = combine(function, type, x, Quad(x.low.zwxy, x.high.zwxy));
  return combine(function, type, x, Quad(x.low.yxwz, x.high.yxwz));
}

void main() {
  const uvec4 job = find_job(GROUP_INDEX);
  const uvec4 sizes = table[job.y], cuts = table[job.y + 1u], reduction = table[job.y + 2u];
  const uint outer = sizes.x, len = sizes.y, inner = sizes.z, chunk_length = sizes.w;
  const uint strips = cuts.x, chunks = cuts.y, across_bits = cuts.z, along_bits = cuts.w;
  const uint totals = reduction.x, function = reduction.y & 255u, type = reduction.y >> 8;

  const uint self = gl_LocalInvocationID.x, group = GROUP_INDEX - job.x;
  const uint column = ((group % strips << across_bits) + (self & (1u << across_bits) - 1u)) * 4u;
  const uint along = self >> across_bits & (1u << along_bits) - 1u;
  const uint chunk = group / strips % chunks;
  const uint row = (group / strips / chunks << kGroupBits - across_bits - along_bits) + (self >> across_bits + along_bits);
  const bool is_inside = row < outer && column < inner;

  for (uint total = 0u; total < totals; ++total) write_register(total, Quad(reduction.zzzz, reduction.wwww));
  // With no inner axis, an invocation's neighbouring elements lie along the middle one.
  const uint unit = inner == 1u ? 4u : 1u;
  const uint end = is_inside ? min((chunk + 1u) * chunk_length, len) : 0u;
  for (uint at = chunk * chunk_length + along * unit; at < end; at += unit << along_bits)
    run_chain(job.z, (row * len + at) * inner + column, min(inner == 1u ? end - at : inner - column, 4u), vec4(0));

  for (uint total = 0u; total < totals; ++total) {
    Quad term = combine_across(function, type, read_register(total), along, along_bits, 1u << across_bits);
    if (inner == 1u) term = combine_lanes(function, type, term);
    if (is_inside && along == 0u) {
      const uint count = min(inner - column, 4u);
      scatter(table[job.y + 3u + total].x, type, locate(0u, (row * chunks + chunk) * inner + column, count), term, count);
    }
  }
}

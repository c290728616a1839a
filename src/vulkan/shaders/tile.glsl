// The core of every product: a workgroup makes one tile of A [rows, depth] by B [depth, columns].
//
// The operands pass through shared memory, kTileDepth at a time. For each such step an invocation fetches one
// 4 by 4 block of A or of B, while it works on the step before. It turns the block in registers if need be,
// so shared memory holds [depth, A's rows and B's columns] and only ever moves whole quads.
//
// An invocation keeps (4 kRowQuads) by (4 kColumnQuads) sums. In a small tile kSlices invocations have the
// same sums, and share out each step's depth.
//
// With HALF_OPERANDS the operands are float16 from shared memory on, which halves its traffic and their
// registers. The sums stay float32. Apple's and AMD's multiply-add widens a float16 operand at no cost.
//
// A shader calls find_share, find_block, multiply_tile and report_overflow, and defines fetch_block and
// write_quad.
#ifndef TILE_GLSL
#define TILE_GLSL

#include "quads.glsl"

// See kernels/tiling.h.
layout(local_size_x_id = 2) in;
layout(constant_id = 3) const uint kTileRows = 4;
layout(constant_id = 4) const uint kTileColumns = 4;
layout(constant_id = 5) const uint kTileDepth = 4;
layout(constant_id = 6) const uint kRowQuads = 1;
layout(constant_id = 7) const uint kColumnQuads = 1;
layout(constant_id = 8) const uint kSlices = 1;
layout(constant_id = 9) const uint kPitch = 8;
layout(constant_id = 10) const uint kStages = 1;
layout(constant_id = 11) const uint kSharedQuads = 8;
layout(constant_id = 12) const bool kAHasQuads = false;
layout(constant_id = 13) const bool kBHasQuads = false;

const uint kDown = kTileRows / 4 / kRowQuads;  // The invocations of a slice.
const uint kAcross = kTileColumns / 4 / kColumnQuads;
const uint kInvocations = kDown * kAcross * kSlices;
const uint kSums = 4 * kRowQuads * kColumnQuads;
const uint kTileQuads = kTileRows * kTileColumns / 4;
const uint kStageQuads = kTileDepth / 4 * kPitch;

// The first push constants. The depth is cut into parts, whose results lie `part_stride` apart.
struct Tiling {
  uint rows, columns, parts, part_depth, part_stride;
  uint result;  // For `finish`.
#ifdef HALF_OPERANDS
  uint layer;  // Its number in the plan, from 1.
#endif
};

// The workgroup's.
struct Share {
  uint item, part, row, column;
} share;

// The invocation's.
struct Block {
  bool is_a;         // The first half of the workgroup fetches A, so that no subgroup need take both ways.
  bool exists;       // In a narrow tile, some invocations have none.
  bool runs_deep;    // Each of its quads goes along the depth.
  uint line, depth;  // Its first row of A or column of B, and its first depth, within a step of the tile.
} block;

#ifdef HALF_OPERANDS

#define Operands f16vec4
shared uvec2 staged[kSharedQuads];

// Of the operands so far, the least distance up from 65520, the first number that rounds to infinity. It is
// taken between their bits: a smaller number wraps around, and infinity and NaN come after the rest.
const uint kFirstTooLarge = 0x477ff000u;
const uint kNoExcess = 0x7f800000u - kFirstTooLarge;
uint excess = kNoExcess;

void stage_operands(uint at, vec4 value) {
  const uvec4 past = (floatBitsToUint(value) & 0x7fffffffu) - kFirstTooLarge;
  excess = min(min(min(excess, past.x), past.y), min(past.z, past.w));
  staged[at] = uvec2(packFloat2x16(f16vec2(value.xy)), packFloat2x16(f16vec2(value.zw)));
}

Operands staged_operands(uint at) {
  const uvec2 words = staged[at];
  return Operands(unpackFloat2x16(words.x), unpackFloat2x16(words.y));
}

void stage_sums(uint at, vec4 value) {
  staged[2 * at] = floatBitsToUint(value.xy);
  staged[2 * at + 1] = floatBitsToUint(value.zw);
}

vec4 staged_sums(uint at) { return uintBitsToFloat(uvec4(staged[2 * at], staged[2 * at + 1])); }

// The first layer to overflow stays named. All who write meanwhile are of one dispatch, and write the same.
void report_overflow(Tiling tiling) {
  if (excess < kNoExcess && overflowed_layer == 0) overflowed_layer = tiling.layer;
}

#else

#define Operands vec4
shared vec4 staged[kSharedQuads];

#define stage_operands(at, value) staged[at] = value
#define staged_operands(at) staged[at]
#define stage_sums(at, value) staged[at] = value
#define staged_sums(at) staged[at]
#define report_overflow(tiling)

#endif

vec4 sums[kSums];

// The invocation's block at this depth. All from `end` on is missing.
Fetch fetch_block(uint depth, uint end);

void write_quad(uint row, uint column, uint count, vec4 value);

// Tiles go down the columns of a band, so that those in flight together have most operands in common.
void find_share(uint group, Tiling tiling) {
  const uint kBand = 8;
  const uint down = divide_up(tiling.rows, kTileRows);
  const uint across = divide_up(tiling.columns, kTileColumns);
  const uint matrix = group / (down * across);
  const uint tile = group % (down * across);
  const uint top = tile / (kBand * across) * kBand;
  const uint height = min(kBand, down - top);
  const uint place = tile - top * across;
  share = Share(matrix / tiling.parts, matrix % tiling.parts, (top + place % height) * kTileRows,
                place / height * kTileColumns);
}

// Neighbouring invocations get neighbouring memory.
void find_block(bool a_runs_deep, bool b_runs_deep) {
  const uint kDeep = kTileDepth / 4;
  const uint number = gl_LocalInvocationID.x % (kInvocations / 2);
  block.is_a = gl_LocalInvocationID.x < kInvocations / 2;
  const uint wide = (block.is_a ? kTileRows : kTileColumns) / 4;
  block.exists = number < wide * kDeep;
  block.runs_deep = block.is_a ? a_runs_deep : b_runs_deep;
  block.line = 4 * (block.runs_deep ? number / kDeep : number % wide);
  block.depth = 4 * (block.runs_deep ? number % kDeep : number / wide);
}

uint staged_at(uint depth) { return depth / 4 * kPitch + depth % 4 * ((kTileRows + kTileColumns) / 4); }

void stage_block(uint stage, mat4 value) {
  if (block.runs_deep) value = transpose(value);
  const uint first = stage + staged_at(block.depth) + (block.line + (block.is_a ? 0 : kTileRows)) / 4;
  [[unroll]] for (uint i = 0; i < 4; ++i) stage_operands(first + staged_at(i), value[i]);
}

// An invocation's quads lie kDown or kAcross apart, so that its neighbours read neighbouring banks.
void accumulate(uint first, uvec2 seat) {
  [[unroll]] for (uint k = 0; k < kTileDepth / kSlices; ++k) {
    Operands a[kRowQuads], b[kColumnQuads];
    [[unroll]] for (uint i = 0; i < kRowQuads; ++i) {
      a[i] = staged_operands(first + seat.x + (staged_at(k) + i * kDown));
    }
    [[unroll]] for (uint i = 0; i < kColumnQuads; ++i) {
      b[i] = staged_operands(first + seat.y + (staged_at(k) + kTileRows / 4 + i * kAcross));
    }
    [[unroll]] for (uint i = 0; i < kSums; ++i) {
      const uint row = i / kColumnQuads;
      sums[i] = fma(vec4(a[row / 4][row % 4]), vec4(b[i % kColumnQuads]), sums[i]);
    }
  }
}

vec4 add_slices(uint quad) {
  vec4 total = staged_sums(quad);
  [[unroll]] for (uint slice = 1; slice < kSlices; ++slice) total += staged_sums(slice * kTileQuads + quad);
  return total;
}

void write_tile(uint slice, uvec2 seat, uvec2 size) {
  if (kSlices > 1) {
    [[unroll]] for (uint i = 0; i < kSums; ++i) {
      stage_sums(slice * kTileQuads + (4 * seat.x + i) * kAcross + seat.y, sums[i]);
    }
    barrier();
  }
  [[dont_unroll]] for (uint i = 0; i * kInvocations + gl_LocalInvocationID.x < kTileQuads; ++i) {
    uvec2 at = uvec2(share.row, share.column);
    vec4 value;
    if (kSlices == 1) {
      const uint row = i / kColumnQuads;
      at += 4 * (seat + uvec2(row / 4 * kDown, i % kColumnQuads * kAcross)) + uvec2(row % 4, 0);
      // The sums move up in turn: an index that varies would put them all in memory.
      value = sums[0];
      [[unroll]] for (uint j = 1; j < kSums; ++j) sums[j - 1] = sums[j];
    } else {
      const uint quad = i * kInvocations + gl_LocalInvocationID.x;
      at += uvec2(quad / kAcross, quad % kAcross * 4);
      value = add_slices(quad);
    }
    if (all(lessThan(at, size))) write_quad(at.x, at.y, min(size.y - at.y, 4u), value);
  }
}

// Sums over the depths [first, end), and writes what lies within `size`, which is (rows, columns).
void multiply_tile(uint first, uint end, uvec2 size) {
  // 32 neighbours sit as 4 by 8, so that together they read few different quads.
  const uint kWide = kAcross < 8 ? kAcross : 8;
  const uint slice = gl_LocalInvocationID.x / (kDown * kAcross);
  const uint number = gl_LocalInvocationID.x % (kDown * kAcross);
  const uvec2 seat = uvec2(number / kWide % kDown, number / (kWide * kDown) * kWide + number % kWide);

  [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = vec4(0.0);
  uint stage = 0;
  Fetch next = Fetch(mat4(0.0), 0);
  for (uint depth = first; depth < end + kTileDepth; depth += kTileDepth) {
    const bool fetches = block.exists && depth < end;
    if (fetches) next = fetch_block(depth + block.depth, end);
    if (depth > first) accumulate(stage + staged_at(slice * (kTileDepth / kSlices)), seat);
    if (kStages == 1) {
      barrier();
    } else {
      stage = kStageQuads - stage;
    }
    if (fetches) stage_block(stage, arrived(next));
    barrier();
  }
  write_tile(slice, seat, size);
}

#endif

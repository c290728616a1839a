// What the two directions of a recurrent layer have in common. A shader defines OWN_PARAMETERS, includes
// this, defines what recurrent_loop.glsl calls, and includes that.
//
// A cell is one unit of one row. It belongs to one invocation, which keeps its state in registers.

#include "recurrent_weights.glsl"

const uint kSimple = 0u, kGru = 1u, kGruResetBefore = 2u, kLstm = 3u;  // ir::Cell.
const uint kWhole = 0u, kTiled = 1u, kMultiplied = 2u;                 // Schedule of time_loop.cc.

layout(local_size_x_id = 2) in;  // kWidth * kSlices.
layout(constant_id = 3) const uint kCell = kLstm;
layout(constant_id = 4) const uint kSchedule = kWhole;
layout(constant_id = 5) const uint kWidth = 16u;  // The units of a workgroup.
layout(constant_id = 6) const uint kSlices = 2u;  // The invocations that share a unit's depth.
layout(constant_id = 7) const uint kRows = 1u;    // The rows of a workgroup: at most kSlices.
layout(constant_id = 8) const uint kHeld = 8u;    // The quads of weights in an invocation's registers.
layout(constant_id = 9) const uint kBurst = 0u;   // How many of the others, if any, it loads at once.

const uint kGates = kCell == kSimple ? 1u : kCell == kLstm ? 4u : 3u;
const uint kPhasesPerTurn = kCell == kGruResetBefore ? 2u : 1u;

// The bits of `options`.
const uint kReverse = 1u, kSequences = 2u, kMasked = 4u, kZeroMasked = 8u;

layout(push_constant) uniform Parameters {
  uint first_group;
  uint first_phase, end_phase;
  Ref incoming, outgoing, states;  // From launch to launch.
  Ref weights, dropout;
  Ref mask;  // Some memory, even if there is no mask.
  uint batch, steps, units, padded, dropouts, options;
  OWN_PARAMETERS
} p;

// An invocation with no cell of its own has another's here, which it only reads.
uint row, unit;
vec4 dropout;  // Of h, for each gate.

bool has(uint option) { return (p.options & option) != 0u; }

uint last_phase() { return p.steps * kPhasesPerTurn; }

// The cell's row of x at `turn`, among batch * steps.
uint line_at(uint turn) { return row * p.steps + (has(kReverse) ? p.steps - 1u - turn : turn); }

// The mask's word that has the line's byte. To pick the byte at once would be to wait for the load. So would
// the move to a scalar register, which a compiler makes if it sees that all invocations load the same word.
uint load_mask(uint line) {
  uint hidden_zero = uint(unit >= p.units);
  return load_word(p.mask & ~3u, (has(kMasked) ? ((p.mask & 3u) + line) >> 2 : 0u) + hidden_zero);
}

bool is_live(uint mask, uint line) {
  return !has(kMasked) || (mask >> 8u * ((p.mask + line) & 3u) & 1u) != 0u;
}

// In a tensor [batch, units].
uint cell_index() { return row * p.units + unit; }

// The layer's output has the turns in their own order, or only the last.
bool has_output(uint turn) { return has(kSequences) || turn + 1u == p.steps; }
uint output_index(uint turn) {
  return has(kSequences) ? (row * p.steps + turn) * p.units + unit : cell_index();
}

// The cell's `count` numbers in a tensor [lines, count, units].
vec4 load_lanes(Ref ref, uint line, uint count) {
  vec4 lanes = vec4(0.0);
  [[unroll]] for (uint i = 0u; i < 4u; ++i) {
    if (i < count) lanes[i] = load_float(ref, (line * count + i) * p.units + unit);
  }
  return lanes;
}

void store_lane(Ref ref, uint line, uint count, uint lane, float value) {
  store_float(ref, (line * count + lane) * p.units + unit, value);
}

void store_lanes(Ref ref, uint line, uint count, vec4 lanes) {
  [[unroll]] for (uint i = 0u; i < 4u; ++i) {
    if (i < count) store_lane(ref, line, count, i, lanes[i]);
  }
}

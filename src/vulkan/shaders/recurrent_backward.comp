// A recurrent layer's time loop, going back: from the saved factors to the gradients of the gates' inputs,
// which are also the sources. It is the same for every activation.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS                            \
  Ref factors, links;                             \
  Ref output_cotangent, h_cotangent, c_cotangent; \
  Ref x_gates, h_gates, h0, c0;                   \
  bool has_output_cotangent, has_h_cotangent, has_c_cotangent;

#include "recurrent_cell.glsl"

const bool kIsBackward = true;

// The lanes of a state, which are gradients. The output's waits through masked steps for the one that made
// it.
const uint kH = 0u, kOutput = 3u;
const uint kCarry = 1u;   // Of an LSTM.
const uint kUpdate = 1u;  // Of a GRU, between the two phases of a turn.

struct Fetched {
  vec4 factors;
  vec2 links;
  float cotangent;
  uint mask;
};

vec4 open_cell() {
  return vec4(p.has_h_cotangent ? load_float(p.h_cotangent, cell_index()) : 0.0,
              p.has_c_cotangent ? load_float(p.c_cotangent, cell_index()) : 0.0, 0.0, 0.0);
}

void prepare_cell() {}

// The last phase has no turn of its own: it only completes the gradient of the initial state.
uint turn_of(uint phase) { return p.steps - 1u - min(phase / kPhasesPerTurn, p.steps - 1u); }

bool has_cotangent(uint turn) { return p.has_output_cotangent && has_output(turn); }

Fetched fetch(uint phase) {
  uint turn = turn_of(phase);
  uint line = line_at(turn);
  return Fetched(load_lanes(p.factors, line, kGates),
                 kCell == kSimple ? vec2(0.0) : load_lanes(p.links, line, 2u).xy,
                 load_float(p.output_cotangent, has_cotangent(turn) ? output_index(turn) : 0u),
                 load_mask(line));
}

// The second phase of a GRU that resets before the product, given the gradient of the candidate's source.
vec4 retreat_reset(uint line, Fetched fetched, float gradient, inout vec4 state) {
  float reset = gradient * fetched.factors.y;
  store_lane(p.x_gates, line, kGates, 1u, reset);
  state[kH] += gradient * fetched.links.y;
  return vec4(state[kUpdate], reset, 0.0, 0.0);
}

vec4 run_phase(uint phase, Fetched fetched, vec4 sums, inout vec4 state) {
  uint line = line_at(turn_of(phase));
  sums *= dropout;
  if (phase % kPhasesPerTurn != 0u) return retreat_reset(line, fetched, sums.z, state);
  switch (kCell) {
    case kSimple: state[kH] += sums.x; break;
    case kGru: state[kH] += sums.x + sums.y + sums.z; break;
    case kGruResetBefore: state[kH] += sums.x + sums.y; break;
    default: state[kH] += (sums.x + sums.y) + (sums.z + sums.w);
  }
  if (phase == last_phase()) {
    store_float(p.h0, cell_index(), state[kH]);
    if (kCell == kLstm) store_float(p.c0, cell_index(), state[kCarry]);
    return vec4(0.0);
  }

  // The gradients enter the cell if the step is live, and else pass it by. The cell still runs, on zeros, so
  // that a NaN in a masked step spreads as it does in TensorFlow.
  float h = 0.0, c = 0.0;
  if (has_cotangent(turn_of(phase))) state[kOutput] += fetched.cotangent;
  if (is_live(fetched.mask, line)) {
    h = state[kH] + state[kOutput];
    c = state[kCarry];
    state = vec4(0.0);
  } else if (has(kZeroMasked)) {
    state[kOutput] = 0.0;
  }

  vec4 gates = h * fetched.factors;
  if (kCell == kLstm) {
    c += h * fetched.links.x;
    gates.xyz = c * fetched.factors.xyz;
    state[kCarry] += c * fetched.links.y;
  } else if (kCell != kSimple) {
    state[kH] += h * fetched.links.x;
  }
  if (kCell == kGruResetBefore) {
    state[kUpdate] = gates.x;
    store_lane(p.x_gates, line, kGates, 0u, gates.x);
    store_lane(p.x_gates, line, kGates, 2u, gates.z);
    return vec4(0.0, 0.0, gates.z, 0.0);
  }
  if (kCell == kGru) gates.y = gates.z * fetched.factors.y;
  store_lanes(p.x_gates, line, kGates, gates);
  if (kCell == kGru) {
    gates.z *= fetched.links.y;
    store_lanes(p.h_gates, line, kGates, gates);
  }
  return gates;
}

#include "recurrent_loop.glsl"

// A recurrent layer's time loop, given the product with x. A source is h, masked for each gate.
//
// For the gradient it saves factors: the derivative of the new state by each gate's input. They take the
// place of that input.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS                     \
  Ref gates, saved_h, links;               \
  Ref input_bias, recurrent_bias, h0, c0;  \
  Ref outputs, h, c;                       \
  bool has_input_bias, has_recurrent_bias; \
  bool keeps_reserve;                      \
  uint activation, gate_activation;

#include "activation.glsl"
#include "recurrent_cell.glsl"

// Whether the activations are Keras's defaults. Others are looked up at each use.
layout(constant_id = 10) const bool kIsUsual = true;

const bool kIsBackward = false;

// The lanes of a state.
const uint kH = 0u, kOutput = 3u;
const uint kCarry = 1u;                      // Of an LSTM.
const uint kUpdate = 1u, kUpdateSlope = 2u;  // Of a GRU, between the two phases of a turn.

struct Fetched {
  vec4 from_x;
  uint mask;
};

vec4 input_bias, recurrent_bias;

vec2 squash(float x) { return kIsUsual ? sloped_tanh(x) : activate(p.activation, x); }

// The gates in the first `count` lanes.
void open_gates(vec3 inputs, uint count, out vec3 values, out vec3 slopes) {
  values = slopes = vec3(0.0);
  if (kIsUsual) {
    [[unroll]] for (uint i = 0u; i < 3u; ++i) {
      vec2 gate = i < count ? sloped_sigmoid(inputs[i]) : vec2(0.0);
      values[i] = gate.x;
      slopes[i] = gate.y;
    }
  } else {
    [[dont_unroll]] for (uint i = 0u; i < count; ++i) {
      vec2 gate = activate(p.gate_activation, inputs[i]);
      values[i] = gate.x;
      slopes[i] = gate.y;
    }
  }
}

// What a turn makes of a state.
struct Advance {
  float h, c;
  vec4 factors;
  vec2 links;  // An LSTM's: from c to h, and from c to the next. A GRU's: from h to the next, and the reset
               // gate.
};

Advance advance_simple(vec4 inputs) {
  vec2 h = squash(inputs.x);
  return Advance(h.x, 0.0, vec4(h.y), vec2(0.0));
}

Advance advance_lstm(vec4 inputs, float carry) {
  vec3 gates, slopes;  // Input, forget and output.
  open_gates(inputs.xyw, 3u, gates, slopes);
  vec2 candidate = squash(inputs.z);
  float c = gates.y * carry + gates.x * candidate.x;
  vec2 content = squash(c);
  return Advance(gates.z * content.x, c,
                 vec4(slopes.x * candidate.x, slopes.y * carry, candidate.y * gates.x, slopes.z * content.x),
                 vec2(content.y * gates.z, gates.y));
}

// All but what belongs to the reset gate.
Advance blend(float h, vec2 update, float candidate_input) {
  vec2 candidate = squash(candidate_input);
  float kept = p.dropouts == 1u ? dropout.x : 1.0;  // See RecurrentLayer::carries_dropped_state.
  float replaced = 1.0 - update.x;
  return Advance(update.x * (h * kept) + replaced * candidate.x, 0.0,
                 vec4(update.y * (h * kept - candidate.x), 0.0, candidate.y * replaced, 0.0),
                 vec2(update.x * kept, 0.0));
}

Advance advance_gru(vec4 from_x, vec4 from_h, float h) {
  vec3 gates, slopes;
  open_gates(from_x.xyz + from_h.xyz, 2u, gates, slopes);
  Advance advance = blend(h, vec2(gates.x, slopes.x), from_x.z + gates.y * from_h.z);
  advance.factors.y = slopes.y * from_h.z;
  advance.links.y = gates.y;
  return advance;
}

// The first phase of a GRU that resets before the product. It gives the candidate's source.
vec4 reset_state(uint line, vec4 inputs, inout vec4 state) {
  vec3 gates, slopes;
  open_gates(inputs.xyz, 2u, gates, slopes);
  state[kUpdate] = gates.x;
  state[kUpdateSlope] = slopes.x;
  if (p.keeps_reserve) {
    store_lane(p.gates, line, kGates, 1u, slopes.y * state[kH]);
    store_lane(p.links, line, 2u, 1u, gates.y);
  }
  return vec4(0.0, 0.0, gates.y * state[kH] * dropout.z, 0.0);
}

void save(uint line, float h, Advance advance) {
  store_lane(p.saved_h, line, 1u, 0u, h);
  if (kCell == kGruResetBefore) {
    store_lane(p.gates, line, kGates, 0u, advance.factors.x);
    store_lane(p.gates, line, kGates, 2u, advance.factors.z);
    store_lane(p.links, line, 2u, 0u, advance.links.x);
  } else {
    store_lanes(p.gates, line, kGates, advance.factors);
    if (kCell != kSimple) store_lanes(p.links, line, 2u, advance.links.xyxy);
  }
}

vec4 open_cell() {
  return vec4(load_float(p.h0, cell_index()), kCell == kLstm ? load_float(p.c0, cell_index()) : 0.0, 0.0,
              0.0);
}

void prepare_cell() {
  input_bias = p.has_input_bias ? load_lanes(p.input_bias, 0u, kGates) : vec4(0.0);
  recurrent_bias = p.has_recurrent_bias ? load_lanes(p.recurrent_bias, 0u, kGates) : vec4(0.0);
}

uint turn_of(uint phase) { return (clamp(phase, 1u, last_phase()) - 1u) / kPhasesPerTurn; }

Fetched fetch(uint phase) {
  uint line = line_at(turn_of(phase));
  return Fetched(load_lanes(p.gates, line, kGates), load_mask(line));
}

vec4 run_phase(uint phase, Fetched fetched, vec4 sums, inout vec4 state) {
  if (phase == 0u) return state[kH] * dropout;
  uint turn = turn_of(phase);
  uint line = line_at(turn);
  vec4 from_x = fetched.from_x + input_bias;
  vec4 from_h = sums + recurrent_bias;
  vec4 inputs = from_x + from_h;
  if (phase % kPhasesPerTurn != 0u) return reset_state(line, inputs, state);

  Advance advance;
  switch (kCell) {
    case kSimple: advance = advance_simple(inputs); break;
    case kGru: advance = advance_gru(from_x, from_h, state[kH]); break;
    case kGruResetBefore:
      advance = blend(state[kH], vec2(state[kUpdate], state[kUpdateSlope]), inputs.z);
      break;
    default: advance = advance_lstm(inputs, state[kCarry]);
  }
  if (p.keeps_reserve) save(line, state[kH], advance);

  if (is_live(fetched.mask, line)) {
    state[kH] = state[kOutput] = advance.h;
    state[kCarry] = advance.c;
  } else if (has(kZeroMasked)) {
    state[kOutput] = 0.0;
  }
  if (has_output(turn)) store_float(p.outputs, output_index(turn), state[kOutput]);
  if (phase == last_phase()) {
    store_float(p.h, cell_index(), state[kH]);
    if (kCell == kLstm) store_float(p.c, cell_index(), state[kCarry]);
  }
  return state[kH] * dropout;
}

#include "recurrent_loop.glsl"

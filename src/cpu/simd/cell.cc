// One step of each recurrent cell, between the matrix products.
//
// Going forward, a step is a few short passes over planes in L1, not one long chain, so that the processor
// overlaps many vectors. It saves factors: the derivative of the new state by each gate's input. Going back
// is then only multiplications, the same for every activation.

#include "cpu/simd/activation.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// A gate's factor is in the plane of its number. These come after.
enum LstmPlane { kInputGate, kForgetGate, kCandidate, kOutputGate, kCarryToOutput, kCarryKept };
enum GruPlane { kUpdateGate, kResetGate, kGruCandidate, kStateKept, kReset };
static_assert(kStateKept == kUpdatePlane && kReset == kResetPlane);

HWY_INLINE Rows<float> gate_of(Rows<float> projection, const CellRows& r, int gate) {
  return {projection.data + gate * r.gate_stride, projection.stride};
}

// The gate's value goes to `value`, and its slope to its plane of factors.
HWY_INLINE void activate_gate(const CellRows& r, int gate, ir::Activation activation, float* value) {
  activate(activation, gate_of(r.from_x, r, gate), gate_of(r.from_h, r, gate), r.rows, r.padded, value,
           r.factors[gate]);
}

HWY_INLINE void scale(float* target, Vector factor) { store(load(target) * factor, target); }

void advance_lstm(const CellRows r, const CellState s) {
  float* const input = s.spare[0];
  float* const candidate = s.spare[1];
  float* const output = s.spare[2];
  float* const squashed = s.spare[3];
  float* const forget = r.factors[kCarryKept];
  activate_gate(r, kInputGate, r.gate_activation, input);
  activate_gate(r, kForgetGate, r.gate_activation, forget);
  activate_gate(r, kCandidate, r.activation, candidate);
  activate_gate(r, kOutputGate, r.gate_activation, output);
  const int64_t count = r.rows * r.padded;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector carry = load(s.c + i);
    const Vector let_in = load(input + i);
    const Vector proposed = load(candidate + i);
    store(hn::MulAdd(load(forget + i), carry, let_in * proposed), s.next_c + i);
    scale(r.factors[kInputGate] + i, proposed);
    scale(r.factors[kForgetGate] + i, carry);
    scale(r.factors[kCandidate] + i, let_in);
  }
  activate(r.activation, {s.next_c, count}, {}, 1, count, squashed, r.factors[kCarryToOutput]);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector let_out = load(output + i);
    const Vector content = load(squashed + i);
    store(let_out * content, s.next_h + i);
    scale(r.factors[kOutputGate] + i, content);
    scale(r.factors[kCarryToOutput] + i, let_out);
  }
}

void advance_reset(const CellRows& r, const CellState& s) {
  activate_gate(r, kResetGate, r.gate_activation, r.factors[kReset]);
  if (r.cell == ir::Cell::kGruResetBefore) {
    for (int64_t i = 0; i < r.rows * r.padded; i += kLanes) scale(r.factors[kResetGate] + i, load(s.h + i));
  }
}

void advance_gru(const CellRows r, const CellState s) {
  float* const candidate = s.spare[0];
  float* const update = r.factors[kStateKept];
  activate_gate(r, kUpdateGate, r.gate_activation, update);
  if (r.cell == ir::Cell::kGruResetBefore) {
    activate_gate(r, kGruCandidate, r.activation, candidate);
  } else {
    advance_reset(r, s);
    for (int64_t row = 0, i = 0; row < r.rows; ++row) {
      for (int64_t j = 0; j < r.padded; j += kLanes, i += kLanes) {
        const Vector memory = load(gate_of(r.from_h, r, kGruCandidate)[row] + j);
        store(load(r.factors[kReset] + i) * memory, candidate + i);
        scale(r.factors[kResetGate] + i, memory);
      }
    }
    activate(r.activation, {candidate, r.padded}, gate_of(r.from_x, r, kGruCandidate), r.rows, r.padded,
             candidate, r.factors[kGruCandidate]);
  }
  for (int64_t i = 0; i < r.rows * r.padded; i += kLanes) {
    const Vector h = load(s.h + i);
    const Vector kept = load(update + i);
    const Vector replaced = splat(1.0F) - kept;
    const Vector proposed = load(candidate + i);
    store(hn::MulAdd(kept, h, replaced * proposed), s.next_h + i);
    scale(r.factors[kUpdateGate] + i, h - proposed);
    scale(r.factors[kGruCandidate] + i, replaced);
  }
}

void advance(const CellRows& r, const CellState& s) {
  if (r.cell == ir::Cell::kSimple) return activate_gate(r, 0, r.activation, s.next_h);
  r.cell == ir::Cell::kLstm ? advance_lstm(r, s) : advance_gru(r, s);
}

// One vector of one row, going back.
struct Spot {
  const CellRows& r;
  int64_t row, column;
  Mask live;

  int64_t at() const { return row * r.padded + column; }
  HWY_INLINE Vector factor(int plane) const { return load(r.factors[plane] + at()); }
  HWY_INLINE void put(Rows<float> projection, int gate, Vector value) const {
    store(value, gate_of(projection, r, gate)[row] + column);
  }

  // A state's gradient enters the cell if the step is live, and else passes it by. The cell still runs, on
  // zeros, so that a NaN in a masked step spreads as it does in TensorFlow.
  HWY_INLINE Vector entering(const float* state) const {
    return hn::IfThenElseZero(live, load(state + at()));
  }
  HWY_INLINE void leave(float* state, Vector gradient) const {
    store(hn::IfThenZeroElse(live, load(state + at())) + gradient, state + at());
  }
};

// The columns go from last to first: a gate's pad lanes spill on the next gate's first, which are written
// later.
template <typename Visitor>
HWY_INLINE void for_each_spot(const CellRows r, const CellGradient& g, const Visitor& visit) {
  for (int64_t row = 0; row < r.rows; ++row) {
    const bool live = g.live.data == nullptr || *g.live[row];
    const Mask mask = hn::MaskFromVec(hn::BitCast(kFloats, splat(-static_cast<int32_t>(live))));
    for (int64_t column = r.padded - kLanes; column >= 0; column -= kLanes) visit(Spot{r, row, column, mask});
  }
}

void retreat_simple(const CellRows& r, const CellGradient g) {
  for_each_spot(r, g, [&](const Spot& spot) HWY_ATTR {
    const Vector saved = spot.factor(0);
    const Vector slope = spot.r.factor_is_state ? hn::NegMulAdd(saved, saved, splat(1.0F)) : saved;
    spot.put(spot.r.from_x, 0, spot.entering(g.h) * slope);
    spot.leave(g.h, hn::Zero(kFloats));
  });
}

void retreat_lstm(const CellRows& r, const CellGradient g) {
  for_each_spot(r, g, [&](const Spot& spot) HWY_ATTR {
    const Vector h = spot.entering(g.h);
    const Vector c = hn::MulAdd(h, spot.factor(kCarryToOutput), spot.entering(g.c));
    for (const int gate : {kInputGate, kForgetGate, kCandidate})
      spot.put(spot.r.from_x, gate, c * spot.factor(gate));
    spot.put(spot.r.from_x, kOutputGate, h * spot.factor(kOutputGate));
    spot.leave(g.h, hn::Zero(kFloats));
    spot.leave(g.c, c * spot.factor(kCarryKept));
  });
}

void retreat_gru(const CellRows& r, const CellGradient g) {
  for_each_spot(r, g, [&](const Spot& spot) HWY_ATTR {
    const Vector h = spot.entering(g.h);
    const Vector update = h * spot.factor(kUpdateGate);
    const Vector candidate = h * spot.factor(kGruCandidate);
    spot.put(spot.r.from_x, kUpdateGate, update);
    if (spot.r.cell == ir::Cell::kGru) {
      const Vector reset = candidate * spot.factor(kResetGate);
      spot.put(spot.r.from_x, kResetGate, reset);
      spot.put(spot.r.from_h, kUpdateGate, update);
      spot.put(spot.r.from_h, kResetGate, reset);
      spot.put(spot.r.from_h, kGruCandidate, candidate * spot.factor(kReset));
    }
    spot.put(spot.r.from_x, kGruCandidate, candidate);
    spot.leave(g.h, h * spot.factor(kStateKept));
  });
}

void retreat_reset(const CellRows& r, const CellGradient& g, const float* reset_h) {
  for_each_spot(r, g, [&](const Spot& spot) HWY_ATTR {
    const Vector gradient = load(reset_h + spot.at());
    spot.put(r.from_x, kResetGate, gradient * spot.factor(kResetGate));
    store(hn::MulAdd(gradient, spot.factor(kReset), load(g.h + spot.at())), g.h + spot.at());
  });
}

void retreat(const CellRows& r, const CellGradient& g) {
  if (r.cell == ir::Cell::kSimple) return retreat_simple(r, g);
  r.cell == ir::Cell::kLstm ? retreat_lstm(r, g) : retreat_gru(r, g);
}

}  // namespace

void add_cell_routines(Routines& routines) {
  routines.advance_reset = advance_reset;
  routines.advance = advance;
  routines.retreat = retreat;
  routines.retreat_reset = retreat_reset;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

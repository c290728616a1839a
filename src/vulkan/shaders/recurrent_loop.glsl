// The time loop, in either direction, as a series of phases. In each, every cell takes its sums, which are
// the products of its row's sources with its weights, and gives a new source. The first phase has no sums.
//
// It calls:
//   vec4 open_cell()                     the state before the first phase
//   void prepare_cell()                  once in a launch
//   Fetched fetch(phase)                 what a phase reads from memory, even one past the last
//   vec4 run_phase(phase, fetched, sums, inout state)   gives the source

const uint kUnitsPerQuad = kCell == kSimple ? 4u : 1u;
const uint kWholeDepth = kWidth / kUnitsPerQuad;

// Under kWhole. The simple cell's are floats, since Metal writes a lane of a shared vector by writing it all.
shared vec4 shared_sources[kSchedule == kWhole && kCell != kSimple ? kRows * kWidth : 1u];
shared float simple_sources[kSchedule == kWhole && kCell == kSimple ? kRows * kWidth : 1u];
shared vec4 partial_sums[kSchedule != kMultiplied && kSlices > 1u ? kRows * kSlices * kWidth : 1u];

uint column, slice, first_row;
uint place;  // Its unit, or one of the padding.
vec4 held[kHeld > 0u ? kHeld : 1u];

uint depth() { return kSchedule == kWhole ? kWholeDepth : p.padded / kUnitsPerQuad; }

vec4 load_weights(uint k) {
  if (kBurst > 0u) return load_floats(p.weights, 4u * (k * p.padded + place));
  return gather_weights(p.weights, kGates, p.units, kIsBackward, k, place);
}

// Quad `k` of the sources of the workgroup's row `r`.
vec4 source_at(uint r, uint k) {
  if (kSchedule != kWhole)
    return load_floats(p.incoming, 4u * (min(first_row + r, p.batch - 1u) * depth() + k));
  if (kCell != kSimple) return shared_sources[r * kWidth + k];
  uint at = r * kWidth + 4u * k;
  return vec4(simple_sources[at], simple_sources[at + 1u], simple_sources[at + 2u], simple_sources[at + 3u]);
}

void share(vec4 source) {
  if (slice < kRows) {
    if (kCell == kSimple) {
      simple_sources[slice * kWidth + column] = source.x;
    } else {
      shared_sources[slice * kWidth + column] = source;
    }
  }
  barrier();
}

// Adds up to four of the slice's terms, from its `first`. Their sources are loaded together.
void add_terms(inout vec4 sums[kRows], vec4 weights[4], uint first, uint count) {
  [[unroll]] for (uint r = 0u; r < kRows; ++r) {
    vec4 sources[4];
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (i < count) sources[i] = source_at(r, (first + i) * kSlices + slice);
    }
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (i < count) sums[r] += weights[i] * sources[i];
    }
  }
}

// The sums of the invocation's cell, if it has one.
vec4 multiply() {
  vec4 sums[kRows], weights[4];
  [[unroll]] for (uint r = 0u; r < kRows; ++r) sums[r] = vec4(0.0);
  [[unroll]] for (uint first = 0u; first < kHeld; first += 4u) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) weights[i] = held[min(first + i, kHeld - 1u)];
    add_terms(sums, weights, first, kHeld - first);
  }
  for (uint first = kHeld; kBurst > 0u && first < depth() / kSlices; first += kBurst) {
    [[unroll]] for (uint i = 0u; i < kBurst; ++i) weights[i] = load_weights((first + i) * kSlices + slice);
    add_terms(sums, weights, first, kBurst);
  }
  if (kSlices > 1u) {
    [[unroll]] for (uint r = 0u; r < kRows; ++r) {
      partial_sums[(r * kSlices + slice) * kWidth + column] = sums[r];
    }
  }
  barrier();  // After it, the sources may also be written again.
  vec4 total = kSlices > 1u ? vec4(0.0) : sums[0];
  if (kSlices > 1u && slice < kRows) {
    [[unroll]] for (uint s = 0u; s < kSlices; ++s) {
      total += partial_sums[(slice * kSlices + s) * kWidth + column];
    }
  }
  return kCell == kSimple ? vec4((total.x + total.y) + (total.z + total.w), 0.0, 0.0, 0.0) : total;
}

// The cell's numbers in a tensor [count, batch, units]. One number serves all the gates.
vec4 load_planes(Ref ref, uint count) {
  vec4 lanes = vec4(0.0);
  [[unroll]] for (uint gate = 0u; gate < kGates; ++gate) {
    lanes[gate] = load_float(ref, min(gate, count - 1u) * p.batch * p.units + cell_index());
  }
  return lanes;
}

vec4 load_source() {
  uint at = row * p.padded + place;
  return kCell == kSimple ? vec4(load_float(p.incoming, at)) : load_floats(p.incoming, 4u * at);
}

void store_source(vec4 source) {
  uint at = row * p.padded + place;
  if (kSchedule == kMultiplied) {
    [[unroll]] for (uint gate = 0u; gate < kGates; ++gate) {
      if (place < p.units) store_float(p.outgoing, gate * p.batch * p.units + cell_index(), source[gate]);
    }
  } else if (kCell == kSimple) {
    store_float(p.outgoing, at, source.x);
  } else {
    store_floats(p.outgoing, 4u * at, source);
  }
}

void main() {
  uint tiles = kSchedule == kWhole ? 1u : p.padded / kWidth;
  column = gl_LocalInvocationID.x % kWidth;
  slice = gl_LocalInvocationID.x / kWidth;
  first_row = GROUP_INDEX / tiles * kRows;
  place = GROUP_INDEX % tiles * kWidth + column;
  unit = min(place, p.units - 1u);
  row = min(first_row + slice % kRows, p.batch - 1u);
  bool has_row = slice < kRows && first_row + slice < p.batch;
  bool has_cell = has_row && place < p.units;

  [[unroll]] for (uint i = 0u; i < kHeld; ++i) held[i] = load_weights(i * kSlices + slice);

  vec4 state = vec4(0.0);
  vec4 source = vec4(0.0);  // It stays so in the padding.
  Fetched next = fetch(p.first_phase);
  if (has_cell) {
    dropout = p.dropouts > 0u ? load_planes(p.dropout, p.dropouts) : vec4(1.0);
    prepare_cell();
    if (p.first_phase == 0u) {
      state = open_cell();
    } else {
      state = load_floats(p.states, 4u * cell_index());
      if (kSchedule == kWhole) source = load_source();
    }
  }

  uint end_phase = kSchedule == kWhole ? p.end_phase : p.first_phase + 1u;
  for (uint phase = p.first_phase; phase < end_phase; ++phase) {
    Fetched fetched = next;
    if (kSchedule == kWhole) {
      share(source);
      // Every invocation fetches: after a load in a branch, compilers wait for all loads.
      next = fetch(phase + 1u);
    }
    vec4 sums = vec4(0.0);
    if (phase > 0u) sums = kSchedule == kMultiplied ? load_planes(p.incoming, kGates) : multiply();
    if (has_cell) source = run_phase(phase, fetched, sums, state);
  }

  if (end_phase > last_phase()) return;
  if (has_cell) store_floats(p.states, 4u * cell_index(), state);
  if (has_row) store_source(source);
}

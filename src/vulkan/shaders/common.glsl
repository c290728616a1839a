// What every shader starts with: the bindings, which are the same for all, and the ways to reach memory.
//
// A shader's push constants are a block `p` whose first member is `uint first_group`. Its own specialisation
// constants start at id 2.
#ifndef COMMON_GLSL
#define COMMON_GLSL

#extension GL_EXT_control_flow_attributes : require

#define GROUP_INDEX (p.first_group + gl_WorkGroupID.x)

// Where a tensor starts: a window in the top 4 bits, and a byte offset within it. All the invocations of a
// workgroup must use the same Ref at the same time.
#define Ref uint

layout(binding = 0) readonly buffer Table { uvec4 table[]; };
#ifdef HALF_OPERANDS
layout(binding = 1) buffer Status { uint has_faulted, overflowed_layer; };
#else
layout(binding = 1) writeonly buffer Status { uint has_faulted; };
#endif

// Words and bytes are reached through the quads too: MoltenVK cannot give an array of buffers a second type.
layout(binding = 2) buffer Quads { uvec4 at[]; } quads[16];

uint window_of(Ref ref) { return ref >> 28; }
uint offset_of(Ref ref) { return ref & 0x0fffffffu; }

// Bad data, such as an id outside its table. The step's results are dropped, and the CPU gives the error.
void fault() { has_faulted = 1u; }

#define WORD_AT(ref, number) quads[window_of(ref)].at[(number) >> 2][(number) & 3u]

uint load_word(Ref ref, uint i) { return WORD_AT(ref, (offset_of(ref) >> 2) + i); }
void store_word(Ref ref, uint i, uint value) { WORD_AT(ref, (offset_of(ref) >> 2) + i) = value; }

uint load_byte(Ref ref, uint i) {
  const uint byte = offset_of(ref) + i;
  return WORD_AT(ref, byte >> 2) >> 8u * (byte & 3u) & 255u;
}

// The word's other bytes may be another invocation's.
void store_byte(Ref ref, uint i, uint value) {
  const uint byte = offset_of(ref) + i, shift = 8u * (byte & 3u);
  atomicAnd(WORD_AT(ref, byte >> 2), ~(255u << shift));
  atomicOr(WORD_AT(ref, byte >> 2), (value & 255u) << shift);
}

// The words [i, i + 4), which must be aligned to 16 bytes.
bool is_quad(Ref ref, uint i) { return (((ref >> 2) + i) & 3u) == 0u; }
uvec4 load_words(Ref ref, uint i) { return quads[window_of(ref)].at[((offset_of(ref) >> 2) + i) >> 2]; }
void store_words(Ref ref, uint i, uvec4 value) {
  quads[window_of(ref)].at[((offset_of(ref) >> 2) + i) >> 2] = value;
}

float load_float(Ref ref, uint i) { return uintBitsToFloat(load_word(ref, i)); }
void store_float(Ref ref, uint i, float value) { store_word(ref, i, floatBitsToUint(value)); }
vec4 load_floats(Ref ref, uint i) { return uintBitsToFloat(load_words(ref, i)); }
void store_floats(Ref ref, uint i, vec4 value) { store_words(ref, i, floatBitsToUint(value)); }

uint divide_up(uint value, uint step) { return (value + step - 1u) / step; }

#endif

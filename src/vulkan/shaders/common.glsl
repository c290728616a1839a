// What every shader starts with: the bindings, which are the same for all, and the ways to reach memory.
//
// A shader's push constants are a block `p` whose first member is `uint first_group`. Its own specialisation
// constants start at id 2.
#ifndef COMMON_GLSL
#define COMMON_GLSL

#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require

#define GROUP_INDEX (p.first_group + gl_WorkGroupID.x)

// Where a tensor starts: a window in the top 4 bits, and a byte offset within it. All the invocations of a
// workgroup must use the same Ref at the same time.
#define Ref uint

layout(binding = 0) readonly buffer Table { uvec4 table[]; };
layout(binding = 1) writeonly buffer Status { uint has_faulted; };
layout(binding = 2) buffer Bytes { uint8_t at[]; } bytes[16];
layout(binding = 2) buffer Words { uint at[]; } words[16];
layout(binding = 2) buffer Quads { uvec4 at[]; } quads[16];

uint window_of(Ref ref) { return ref >> 28; }
uint offset_of(Ref ref) { return ref & 0x0fffffffu; }

// Bad data, such as an id outside its table. The step's results are dropped, and the CPU gives the error.
void fault() { has_faulted = 1u; }

uint load_byte(Ref ref, uint i) { return uint(bytes[window_of(ref)].at[offset_of(ref) + i]); }
void store_byte(Ref ref, uint i, uint value) { bytes[window_of(ref)].at[offset_of(ref) + i] = uint8_t(value); }

uint load_word(Ref ref, uint i) { return words[window_of(ref)].at[(offset_of(ref) >> 2) + i]; }
void store_word(Ref ref, uint i, uint value) { words[window_of(ref)].at[(offset_of(ref) >> 2) + i] = value; }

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

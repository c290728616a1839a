// ir::kAttention. A workgroup takes some blocks of rows of one item through the node's program: see
// score_codes.h. The scores stay in registers, and each step's decoding is shared by 16 of them.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "score_block.glsl"
#include "score_codes.h"

#include "philox.glsl"

layout(constant_id = 5) const uint kRegisters = 1;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref steps;
  Ref stacks;  // A quad for each: a tensor, its place in `starts`, and the strides of rows and columns.
  Ref starts;  // Of a stack: the distance between the parts' terms, and then where each item begins.
  uint step_count, rows, columns, block_rows, part_rows, parts;
  Ref tensors[kMostTensors];
} p;

uint item, part;
mat4 registers[kRegisters];

// The registers are only ever indexed by constants, so that they are not put in memory.
mat4 read_register(uint number) {
  mat4 value = registers[0];
  [[unroll]] for (uint i = 1; i < kRegisters; ++i) {
    [[dont_flatten]] if (i == number) value = registers[i];
  }
  return value;
}

void write_register(uint number, mat4 value) {
  [[unroll]] for (uint i = 0; i < kRegisters; ++i) {
    [[dont_flatten]] if (i == number) registers[i] = value;
  }
}

Matrix find_matrix(uint number) {
  const uvec4 stack = load_words(p.stacks, 4 * number);
  const uint start = part * load_word(p.starts, stack.y) + load_word(p.starts, stack.y + 1 + item);
  return Matrix(p.tensors[stack.x], start, stack.z, stack.w);
}

mat4 spread(float value) { return mat4(vec4(value), vec4(value), vec4(value), vec4(value)); }

mat4 read_elements(Matrix matrix, bool are_bools) {
  const uvec4 rows = matrix.start + min(corner.x + uvec4(0, 1, 2, 3), size.x - 1) * matrix.row_stride;
  const uvec4 columns = min(corner.y + uvec4(0, 1, 2, 3), size.y - 1) * matrix.column_stride;
  mat4 value;
  if (are_bools) {
    [[unroll]] for (uint i = 0; i < 16; ++i) {
      value[i / 4][i % 4] = float(load_byte(matrix.memory, rows[i / 4] + columns[i % 4]));
    }
  } else {
    [[unroll]] for (uint i = 0; i < 16; ++i) {
      value[i / 4][i % 4] = load_float(matrix.memory, rows[i / 4] + columns[i % 4]);
    }
  }
  return value;
}

mat4 draw(Ref key, Ref counter) {
  const uvec2 key_words = uvec2(load_word(key, 0), load_word(key, 1));
  const uvec4 counter_words =
      uvec4(load_word(counter, 0), load_word(counter, 1), load_word(counter, 2), load_word(counter, 3));
  mat4 value = mat4(0.0);
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = (item * size.x + corner.x + i) * size.y + corner.y;
    uvec4 bits = philox_block(key_words, counter_words, index / 4);
    if (size.y % 4 != 0) {
      const uvec4 next = philox_block(key_words, counter_words, index / 4 + 1);
      const bool is_late = index % 4 >= 2;
      if (is_late) bits = uvec4(bits.zw, next.xy);
      if (index % 2 == 1) bits = uvec4(bits.yzw, is_late ? next.z : next.x);
    }
    value = mat4(value[1], value[2], value[3], to_uniform(bits));
  }
  return value;
}

mat4 fetch(uint operand, uvec4 step, mat4 running) {
  switch (operand) {
    case kRegister: return read_register(step.y);
    case kLiteral: return spread(uintBitsToFloat(step.y));
    case kScalar: return spread(load_float(p.tensors[step.y], 0));
    case kScalarBool: return spread(float(load_byte(p.tensors[step.y], 0)));
    case kFloats:
    case kBools: return read_elements(find_matrix(step.y), operand == kBools);
    case kUniform: return draw(p.tensors[step.y], p.tensors[step.z]);
    case kProduct: return make_scores(find_matrix(step.y), find_matrix(step.z), step.w);
    case kRowSum:
    case kRowMaximum: return reduce_rows(running, operand == kRowSum);
  }
  return running;
}

#define FOR_EACH(expression)                   \
  [[unroll]] for (uint i = 0; i < 16; ++i) {   \
    const float x = left[i / 4][i % 4];        \
    const float y = right[i / 4][i % 4];       \
    result[i / 4][i % 4] = float(expression);  \
  }                                            \
  break

mat4 apply(uint code, mat4 left, mat4 right, uint condition) {
  mat4 result = right;
  switch (code) {
    case kAdd: FOR_EACH(x + y);
    case kSubtract: FOR_EACH(x - y);
    case kMultiply: FOR_EACH(x * y);
    case kDivide: FOR_EACH(x / y);
    case kMaximum: FOR_EACH(max_of(x, y));
    case kMinimum: FOR_EACH(min_of(x, y));
    case kEqual: FOR_EACH(x == y);
    case kNotEqual: FOR_EACH(x != y);
    case kLess: FOR_EACH(x < y);
    case kLessEqual: FOR_EACH(x <= y);
    case kExp: FOR_EACH(exp_of(x));
    case kTanh: FOR_EACH(tanh_of(x));
    case kSelect: FOR_EACH((condition >> i & 1) != 0 ? x : y);
  }
  return result;
}

void run_block(bool is_first) {
  mat4 running = mat4(0.0);
  uint condition = 0;  // A bit for each score.
  for (uint number = 0; number < p.step_count; ++number) {
    const uvec4 step = load_words(p.steps, 4 * number);
    const uint code = step.x & 255;
    const mat4 operand = fetch(step.x >> 8 & 255, step, running);
    if (code == kKeep) {
      write_register(step.y, running);
    } else if (code == kTest) {
      condition = 0;
      [[unroll]] for (uint i = 0; i < 16; ++i) condition |= operand[i / 4][i % 4] != 0.0 ? 1u << i : 0;
    } else if (code >= kSumColumns) {
      multiply_scores(running, code == kSumRows, find_matrix(step.y), find_matrix(step.z), step.w,
                      code == kSumRows && !is_first);
    } else {
      const bool is_swapped = (step.x & kIsSwapped) != 0;
      running = apply(code, is_swapped ? operand : running, is_swapped ? running : operand, condition);
    }
  }
}

void main() {
  item = GROUP_INDEX / p.parts;
  part = GROUP_INDEX % p.parts;
  size = uvec2(p.rows, p.columns);
  seats = uvec2(p.block_rows / 4, divide_up(p.columns, 4));
  seat = uvec2(gl_LocalInvocationID.x / seats.y, gl_LocalInvocationID.x % seats.y);
  const uint first = part * p.part_rows;
  for (top = first; top < min(first + p.part_rows, p.rows); top += p.block_rows) {
    corner = uvec2(top, 0) + 4 * seat;
    run_block(top == first);
  }
}

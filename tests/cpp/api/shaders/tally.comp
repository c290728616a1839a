// For each row of x: the sum of the elements that the mask keeps, their number, and the row's mask inverted.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;
layout(push_constant) uniform Span { uint first, count; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Mask { uint mask[]; };
layout(binding = 2) writeonly buffer Sums { float sums[]; };
layout(binding = 3) writeonly buffer Counts { int64_t counts[]; };
layout(binding = 4) buffer Dropped { uint dropped[]; };

struct Tensor { uint count, rank, sizes[8]; };
layout(binding = 5) readonly buffer Shapes { Tensor tensors[]; };

void main() {
  const uint row = first + gl_GlobalInvocationID.x, width = tensors[0].sizes[tensors[0].rank - 1];
  float sum = 0;
  int64_t kept = 0;
  for (uint i = row * width; i < (row + 1) * width; ++i) {
    const uint shift = 8 * (i % 4), keeps = mask[i / 4] >> shift & 1;
    sum += keeps * x[i];
    kept += int64_t(keeps);
    atomicAnd(dropped[i / 4], ~(255u << shift));
    atomicOr(dropped[i / 4], (1 - keeps) << shift);
  }
  sums[row] = sum;
  counts[row] = kept;
}

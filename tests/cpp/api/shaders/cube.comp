#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform Span { uint first, count; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };

void main() {
  const uint i = first + gl_GlobalInvocationID.x;
  if (i < count) y[i] = x[i] * x[i] * x[i];
}

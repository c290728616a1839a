// A module of its own, since a device without float16 may refuse any that mentions the type.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define HALF_OPERANDS
#include "convolution.glsl"

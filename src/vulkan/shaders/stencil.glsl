// Which pixels of a source image a pixel of a result draws on, and through which taps: see kernels/stencil.h.
#ifndef STENCIL_GLSL
#define STENCIL_GLSL

#include "common.glsl"

// Places before the image wrap around, so one comparison tells whether a place is inside.
struct Axis {
  Ref phases;
  uint sources, results, taps, phase_count, source_step, tap_step, tap_period;
};

// The results first + i * phase_count, for i < count. With its tap t < taps, which is the filter's
// first_tap + t * tap_period, result i reads the source origin + i * source_step + t * tap_step.
struct Phase {
  uint first, count, first_tap, taps, origin;
};

Phase find_phase(Axis axis, uint first) {
  const uvec4 entry = load_words(axis.phases, 4 * first);
  return Phase(first, entry.x, entry.y, entry.z, entry.w);
}

// For loops that divide by one number again and again.
struct Divisor {
  uint value, reciprocal;
};

Divisor divisor_of(uint value) { return Divisor(value, 0xffffffffu / max(value, 1u)); }

// The quotient and the remainder. The estimate is at most 1 short.
uvec2 divide(uint number, Divisor divisor) {
  uint quotient, low;
  umulExtended(number, divisor.reciprocal, quotient, low);
  const uint rest = number - quotient * divisor.value;
  return rest < divisor.value ? uvec2(quotient, rest) : uvec2(quotient + 1, rest - divisor.value);
}

#endif

#ifndef SORTED_GLSL
#define SORTED_GLSL

#include "common.glsl"

// The first place in the rising keys [first, end) whose key is above `key`, or, if `stops_at_equal`, not
// below.
uint find_place(Ref keys, uint first, uint end, uint key, bool stops_at_equal) {
  while (first < end) {
    uint middle = (first + end) / 2u;
    uint found = load_word(keys, middle);
    if (found > key || (stops_at_equal && found == key)) {
      end = middle;
    } else {
      first = middle + 1u;
    }
  }
  return first;
}

#endif

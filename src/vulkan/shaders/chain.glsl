// The interpreter of chains: see vulkan/chain.h. An invocation takes up to four neighbouring elements through the
// steps. All take the same way, so its branches are cheap, and a chain stays bound by its memory traffic.
#ifndef CHAIN_GLSL
#define CHAIN_GLSL

#include "functions.glsl"
#include "philox.glsl"

layout(constant_id = 1) const uint kRegisters = 1u;

const uvec4 kLanes = uvec4(0, 1, 2, 3);

uvec4 low_registers[kRegisters];
uvec4 high_registers[kHasWideTypes ? kRegisters : 1u];

Quad read_register(uint number) {
  return Quad(low_registers[number], kHasWideTypes ? high_registers[number] : uvec4(0));
}

void write_register(uint number, Quad x) {
  low_registers[number] = x.low;
  if (kHasWideTypes) high_registers[number] = x.high;
}

// Where the elements from `index` lie in a window; the lanes past `count` repeat the last. The window is a quad
// (rank, offset), and one for each axis from the innermost: size, stride, and a multiplier and a shift that divide
// by the size.
uvec4 locate(uint window, uint index, uint count) {
  const uvec4 lanes = min(kLanes, count - 1u);
  if (window == 0u) return index + lanes;
  const uvec2 head = table[window].xy;
  const uvec2 innermost = table[window + 1u].xy;
  uvec4 places = uvec4(0);
  uint lane = 0u;
  do {
    uint rest = index + lane, place = head.y, run = 0u;
    for (uint axis = 1u; axis <= head.x; ++axis) {
      const uvec4 about = table[window + axis];
      uint high, low;
      umulExtended(rest, about.z, high, low);
      const uint quotient = (high + rest) >> about.w;
      const uint position = rest - quotient * about.x;
      if (axis == 1u) run = innermost.x - position;
      place += position * about.y;
      rest = quotient;
    }
    places = mix(places, place + (lanes - lane) * innermost.y, greaterThanEqual(lanes, uvec4(lane)));
    lane += run;
  } while (lane < count);
  return places;
}

uvec4 gather_words(Ref ref, uvec4 at) {
  return uvec4(load_word(ref, at.x), load_word(ref, at.y), load_word(ref, at.z), load_word(ref, at.w));
}

void scatter_words(Ref ref, uvec4 at, uvec4 x, uint count) {
  [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
    if (lane < count) store_word(ref, at[lane], x[lane]);
  }
}

Quad gather(Ref ref, uint type, uvec4 at) {
  if (type == kBool)
    return quad_of(uvec4(load_byte(ref, at.x), load_byte(ref, at.y), load_byte(ref, at.z), load_byte(ref, at.w)));
  if (is_wide(type)) return Quad(gather_words(ref, 2u * at), gather_words(ref, 2u * at + 1u));
  if (at == at.x + kLanes && is_quad(ref, at.x)) return quad_of(load_words(ref, at.x));
  return quad_of(gather_words(ref, at));
}

void scatter(Ref ref, uint type, uvec4 at, Quad x, uint count) {
  if (type == kBool && at == at.x + kLanes && ((ref + at.x) & 3u) == 0u) {
    store_word(ref & ~3u, ((ref & 3u) + at.x) >> 2, x.low.x | x.low.y << 8 | x.low.z << 16 | x.low.w << 24);
  } else if (type == kBool) {
    [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
      if (lane < count) store_byte(ref, at[lane], x.low[lane]);
    }
  } else if (is_wide(type)) {
    scatter_words(ref, 2u * at, x.low, count);
    scatter_words(ref, 2u * at + 1u, x.high, count);
  } else if (at == at.x + kLanes && is_quad(ref, at.x)) {
    store_words(ref, at.x, x.low);
  } else {
    scatter_words(ref, at, x.low, count);
  }
}

Quad load_scalar(Ref ref, uint type) {
  if (type == kBool) return quad_of(uvec4(load_byte(ref, 0u)));
  return Quad(uvec4(load_word(ref, 0u)), uvec4(is_wide(type) ? load_word(ref, 1u) : 0u));
}

// `index` is a multiple of 4.
Quad draw(Ref key, Ref counter, uint index) {
  return quad_of(to_uniform(
      philox_block(uvec2(load_word(key, 0u), load_word(key, 1u)), gather_words(counter, kLanes), index >> 2)));
}

void run_chain(uint program, uint index, uint count, vec4 head) {
  Quad x = quad_of(uvec4(0));
  uint flags;
  do {
    const uvec4 step = table[program++];
    const uint code = step.x & 255u, operand = step.x >> 8 & 255u, third = step.x >> 16 & 255u;
    flags = step.x >> 24;
    const uint type = flags & kTypeMask;

    Quad y = x;
    if (operand == kMemory) {
      const uvec4 places = locate(step.z, index, count);
      if (code == kStore) {
        scatter(step.y, type, places, x, count);
      } else {
        y = gather(step.y, type, places);
      }
    } else if (operand == kScalar) {
      y = load_scalar(step.y, type);
    } else if (operand == kRegister) {
      y = read_register(step.y);
    } else if (operand == kHead) {
      y = quad_of(head);
    } else if (operand == kLiteral) {
      y = quad_of(uvec4(step.y));
    } else if (kTier >= kExponentialTier && operand == kUniform) {
      y = draw(step.y, step.w, index);
    }

    if (code == kLoad) {
      x = y;
    } else if (code == kKeep) {
      write_register(step.y, x);
    } else if (code == kReduce) {
      const Quad total = read_register(step.y);
      write_register(step.y, choose(lessThan(kLanes, uvec4(count)), combine(third, type, total, x), total));
    } else if (code == kSelect) {
      x = choose(notEqual(x.low, uvec4(0)), y, read_register(third));
    } else if (code == kCast) {
      x = convert(x, type, third, (flags & kSaturates) != 0u);
    } else if (code != kStore) {
      const bvec4 is_swapped = bvec4((flags & kIsSwapped) != 0u);
      x = apply(code, type, choose(is_swapped, y, x), choose(is_swapped, x, y), count);
    }
  } while ((flags & kIsLast) == 0u);
}

// Takes the 1 to 4 elements of a product from `index` on. `target` is the word of an Output.
void finish(uint target, uint index, uint count, vec4 value) {
  if (kTier != kStoringTier) {
    run_chain(target, index, count, value);
  } else if (count == 4u && is_quad(target, index)) {
    store_floats(target, index, value);
  } else {
    scatter_words(target, index + kLanes, floatBitsToUint(value), count);
  }
}

#endif

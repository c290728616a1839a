// Float functions, good to a few units in the last place, with NaN and infinity as in <cmath>. Vulkan promises
// much less of its own. They rely on no fused multiply-add, and find NaN by its bits, since a driver's fast math
// may assume that there is none. The polynomials are those of cpu/simd/math.h.
#ifndef MATH_GLSL
#define MATH_GLSL

#define kInfinity uintBitsToFloat(0x7f800000u)
#define kNan uintBitsToFloat(0x7fc00000u)

// ln 2 in two parts; the first is short, so that its product with an exponent is exact.
const float kLn2High = 0.693359375;
const float kLn2Low = -2.12194440e-4;

uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool is_nan(float x) { return magnitude_bits(x) > 0x7f800000u; }
bool is_infinite(float x) { return magnitude_bits(x) == 0x7f800000u; }
bool is_zero(float x) { return magnitude_bits(x) < 0x00800000u; }  // Denormals count as zero.
bool has_sign(float x) { return floatBitsToInt(x) < 0; }
float with_sign_of(float magnitude, float x) {
  return uintBitsToFloat(magnitude_bits(magnitude) | (floatBitsToUint(x) & 0x80000000u));
}

// Choosing among the bits keeps a compiler from making this its own max, which drops NaN.
float choose(bool condition, float x, float y) {
  return uintBitsToFloat(condition ? floatBitsToUint(x) : floatBitsToUint(y));
}
float max_of(float x, float y) { return choose(!is_nan(x) && (y > x || is_nan(y)), y, x); }
float min_of(float x, float y) { return choose(!is_nan(x) && (y < x || is_nan(y)), y, x); }

// The first 12 bits. The product of two such is exact.
float upper_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// e^x = (1 + fraction) * first * second: two powers of two, since one would overflow before the result does.
struct Exponential {
  float fraction, first, second;
};

// For x = high + low within [-104, 89].
Exponential split_exp(float high, float low) {
  const float n = roundEven((high + low) * 1.44269504);
  precise const float r = (high - n * kLn2High) + (low - n * kLn2Low);
  const float tail = 0.49999998 + r * (0.166665387 + r * (0.041667221 + r * (0.00836717326 + r * 0.00138823971)));
  const int half_power = int(n) >> 1;
  return Exponential(r + r * r * tail, intBitsToFloat((half_power + 127) << 23),
                     intBitsToFloat((int(n) - half_power + 127) << 23));
}

float join_exp(Exponential e) {
  precise const float result = (e.fraction * e.first + e.first) * e.second;
  return result;
}

float exp_of(float x) { return choose(is_nan(x), x, join_exp(split_exp(clamp(x, -104.0, 89.0), 0.0))); }

float expm1_of(float x) {
  const Exponential e = split_exp(clamp(x, -104.0, 89.0), 0.0);
  const float scale = e.first * e.second;
  precise const float small = e.fraction * scale + (scale - 1.0);
  return choose(is_nan(x), x, choose(x > 80.0, join_exp(e), small));
}

// |x| = m 2^n, with m in [1/sqrt 2, sqrt 2). Gives m.
float split_power(float x, out float n) {
  const int exponent = (int(magnitude_bits(x)) - 0x3f3504f3) >> 23;
  n = float(exponent);
  return intBitsToFloat(int(magnitude_bits(x)) - (exponent << 23));
}

float log_of(float x) {
  float n;
  const float m = split_power(x, n);
  const float s = (m - 1.0) / (m + 1.0);  // log m = 2 atanh s.
  const float square = s * s;
  const float tail = s * square * (0.666667765 + square * (0.39977527 + square * 0.298721529));
  precise const float result = n * kLn2High + (s + s + (n * kLn2Low + tail));
  const float positive = choose(is_nan(x) || is_infinite(x), x, result);
  return choose(is_zero(x), -kInfinity, choose(has_sign(x), kNan, positive));
}

float log1p_of(float x) {
  // The quotient undoes the rounding of 1 + x.
  precise const float sum = x + 1.0;
  precise const float rounded = sum - 1.0;
  const float correction = choose(abs(x) > 1e8, 1.0, x / rounded);
  return choose(is_zero(rounded), x, log_of(sum) * correction);
}

float tanh_of(float x) {
  // A rational function on [-8, 8]; beyond that, tanh is within 3e-7 of 1.
  const float s = x * x;
  const float above = 1.0 + s * (0.134467951 + s * (0.00357431305 + s * (2.19391199e-05 + s * 1.52924552e-08)));
  const float below = 1.0 + s * (0.467801244 + s * (0.0261748028 + s * (0.000341571816 + s * 8.54769195e-07)));
  const float size = choose(s > 64.0, 1.0, min(abs(x) * above / below, 1.0));
  return choose(is_nan(x), x, with_sign_of(size, x));
}

float sigmoid_of(float x) {
  const float small = exp_of(-abs(x));
  return choose(has_sign(x), small, 1.0) / (1.0 + small);
}

float softplus_of(float x) { return max_of(x, 0.0) + log1p_of(exp_of(-abs(x))); }

// erfc |x| = t P(t) e^(-x^2), where t = 2 / (2 + |x|). Past 10.1 it is below every float.
float erfc_of_magnitude(float x) {
  const float a = min(abs(x), 10.1);
  const float t = 2.0 / (2.0 + a);
  const float u = t - 0.5;
  const float higher = -0.102960749 + u * (0.0973226096 + u * (0.0465104938 + u * (-0.0674910773 + u * 0.0116839677)));
  const float fit =
      0.510791357 + u * (0.687160928 + u * (0.558942963 + u * (0.145743376 + u * (-0.172019094 + u * higher))));
  const float top = upper_half(a);
  precise const float low = (top - a) * (top + a);
  return choose(is_nan(x), x, t * fit * join_exp(split_exp(-top * top, low)));
}

float erfc_of(float x) {
  const float tail = erfc_of_magnitude(x);
  return choose(has_sign(x), 2.0 - tail, tail);
}

float erf_of(float x) {
  const float s = x * x;
  const float higher = -0.0268538131 + s * (0.00518832957 + s * (-0.00080102085 + s * 7.85390673e-05));
  const float slope = 1.12837917 + s * (-0.376126258 + s * (0.112835852 + s * higher));
  return choose(abs(x) < 1.0, x * slope, with_sign_of(1.0 - erfc_of_magnitude(x), x));
}

// |x|^y for a finite, non-zero x. The logarithm has two parts, since y magnifies its error.
float power_of_magnitude(float x, float y) {
  float n;
  const float m = split_power(x, n);
  const float s = (m - 1.0) / (m + 1.0);
  const float s_high = upper_half(s);
  const float sum_high = upper_half(m + 1.0);
  precise const float s_low = ((m - 1.0) - s_high * sum_high - s_high * (m - (sum_high - 1.0))) / (m + 1.0);
  const float q = s * s;
  const float tail = s * q * (2.0 / 3 + q * (2.0 / 5 + q * (2.0 / 7 + q * (2.0 / 9 + q * (2.0 / 11)))));
  precise const float rest = 2.0 * s_low + tail + n * kLn2Low;
  precise const float whole = n * kLn2High + 2.0 * s_high + rest;
  const float high = upper_half(whole);
  precise const float low = ((n * kLn2High - high) + 2.0 * s_high) + rest;
  const float y_high = upper_half(y);
  precise const float product_low = (y - y_high) * high + y * low;
  const float result = join_exp(split_exp(y_high * high, product_low));
  return choose(y * whole > 89.0, kInfinity, choose(y * whole < -104.0, 0.0, result));
}

float pow_of(float x, float y) {
  const bool is_whole = floor(y) == y;
  const bool is_odd = is_whole && floor(y * 0.5) != y * 0.5;
  float size = power_of_magnitude(x, y);
  size = choose(is_zero(x) || is_infinite(x), choose(is_zero(x) == has_sign(y), kInfinity, 0.0), size);
  size = choose(abs(x) == 1.0, 1.0, size);
  const bool is_complex = has_sign(x) && !is_whole && !is_zero(x) && !is_infinite(x);
  const float result = choose(is_nan(x) || is_nan(y) || is_complex, kNan, choose(is_odd, with_sign_of(size, x), size));
  return choose(is_zero(y) || floatBitsToUint(x) == 0x3f800000u, 1.0, result);
}

// sin(|x| + quarters * pi / 2). The turns of |x| are found in 64 bits, from as many bits of 1 / (2 pi) as lie
// just below the point once they are scaled by its exponent.
float turned_sine(float x, uint quarters) {
  const uint kBits[7] = {0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u};
  const uint start = clamp(magnitude_bits(x) >> 23, 126u, 254u) - 118u;
  const uint word = start >> 5, shift = start & 31u;
  const uvec2 scaled = uvec2(kBits[word], kBits[word + 1]) << shift |
                       uvec2(kBits[word + 1], kBits[word + 2]) >> 1 >> (31u - shift);
  const uint mantissa = (floatBitsToUint(x) & 0x7fffffu) | 0x800000u;
  uint high, low;
  umulExtended(mantissa, scaled.y, high, low);
  high += mantissa * scaled.x;

  const bool is_small = abs(x) < 0.785;
  const uint nearest = is_small ? 0u : (high + 0x20000000u) >> 30;
  const float turns = float(int(high - (nearest << 30))) + float(low) * 2.32830644e-10;
  const float r = choose(is_small, abs(x), turns * 1.46291808e-9);
  const float s = r * r;
  const float sine = r + r * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880))));
  const float cosine = 1.0 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s / 3628800))));
  const uint quadrant = nearest + quarters;
  const float size = choose((quadrant & 1u) == 0u, sine, cosine);
  return choose(is_nan(x) || is_infinite(x), kNan, choose((quadrant & 2u) == 0u, size, -size));
}

float sin_of(float x) { return turned_sine(x, has_sign(x) ? 2u : 0u); }
float cos_of(float x) { return turned_sine(x, 1u); }

float atan_of(float x) {
  // Taylor's series, within pi / 8 of 0, pi / 4 or pi / 2.
  const float a = min(abs(x), 1e30);
  const float base = a > 2.41421356 ? 1.57079633 : a > 0.41421356 ? 0.785398163 : 0.0;
  const float r = choose(a > 2.41421356, -1.0 / a, choose(a > 0.41421356, (a - 1.0) / (a + 1.0), a));
  const float s = r * r;
  const float higher = -1.0 / 11 + s * (1.0 / 13 + s * (-1.0 / 15 + s * (1.0 / 17)));
  const float tail = r * s * (-1.0 / 3 + s * (1.0 / 5 + s * (-1.0 / 7 + s * (1.0 / 9 + s * higher))));
  precise const float size = base + (r + tail);
  return choose(is_nan(x), x, with_sign_of(size, x));
}

#endif

// The activations of recurrent layers, as in ir/ops/activation.h. Each gives (its value, its slope).
#ifndef ACTIVATION_GLSL
#define ACTIVATION_GLSL

#include "math.glsl"

const uint kLinear = 0u, kTanh = 1u, kSigmoid = 2u, kRelu = 3u, kRelu6 = 4u, kLeakyRelu = 5u,
           kHardSigmoid = 6u, kElu = 7u, kSelu = 8u, kSoftsign = 9u, kSoftplus = 10u, kExponential = 11u,
           kSilu = 12u, kGelu = 13u, kMish = 14u;

vec2 sloped_tanh(float x) {
  float y = tanh_of(x);
  return vec2(y, 1.0 - y * y);
}

vec2 sloped_sigmoid(float x) {
  float y = sigmoid_of(x);
  return vec2(y, y - y * y);
}

vec2 sloped_relu6(float x) { return vec2(min_of(max_of(x, 0.0), 6.0), 0.0 < x && x < 6.0 ? 1.0 : 0.0); }

vec2 sloped_elu(float x, float scale, float alpha) {
  float curve = expm1_of(x);
  return scale * (x >= 0.0 ? vec2(x, 1.0) : alpha * vec2(curve, curve + 1.0));
}

// x times a gate.
vec2 gated(float x, vec2 gate) { return vec2(x * gate.x, gate.x + x * gate.y); }

vec2 activate(uint activation, float x) {
  switch (activation) {
    case kTanh: return sloped_tanh(x);
    case kSigmoid: return sloped_sigmoid(x);
    case kRelu: return vec2(max_of(x, 0.0), x > 0.0 ? 1.0 : 0.0);
    case kRelu6: return sloped_relu6(x);
    case kLeakyRelu: return x > 0.0 ? vec2(x, 1.0) : vec2(0.2 * x, 0.2);
    case kHardSigmoid: return sloped_relu6(x + 3.0) / 6.0;
    case kElu: return sloped_elu(x, 1.0, 1.0);
    case kSelu: return sloped_elu(x, 1.0507009873554805, 1.6732632423543772);
    case kSoftsign: {
      float inverse = 1.0 / (1.0 + abs(x));
      return vec2(x, inverse) * inverse;
    }
    case kSoftplus: return vec2(softplus_of(x), sigmoid_of(x));
    case kExponential: return vec2(exp_of(x));
    case kSilu: return gated(x, sloped_sigmoid(x));
    case kGelu: {
      float z = -0.7071067811865476 * x;
      return gated(x, vec2(0.5 * erfc_of(z), 0.3989422804014327 * exp_of(-z * z)));
    }
    case kMish: return gated(x, sloped_tanh(softplus_of(x)) * vec2(1.0, sigmoid_of(x)));
  }
  return vec2(x, 1.0);
}

#endif

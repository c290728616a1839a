// Softmax and its kin. Some lanes share a part of a row. Rows of several parts take two launches: the first
// measures each part, and the second starts from those measures.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "math.glsl"
#include "number.glsl"

const uint kSoftmax = 0u, kLogSoftmax = 1u, kDenseEntropy = 2u, kSparseEntropy = 3u;  // Kind.
const uint kWhole = 0u, kMeasure = 1u, kFinish = 2u;                                  // Pass.

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint kKind = kSoftmax;

layout(push_constant) uniform Parameters {
  uint first_group;
  Ref logits, labels, result;
  Ref losses;    // [rows], but for dense labels [rows, parts].
  Ref measures;  // [rows, parts, 2]: the largest logit, and the sum of the exponentials under it.
  bool labels_are_wide;
  uint pass, rows, classes, part, parts;
  uint lanes;  // A power of two.
} p;

// Unlike minus infinity, it can be subtracted from a logit of minus infinity.
const float kLowest = -3.4028234e38;

shared float exchange[gl_WorkGroupSize.x];

uint lane, row, first, end;

// The largest or the sum of the lanes' values, for all of them. It takes four at a time, to halve the
// barriers.
float across_lanes(float value, bool takes_largest) {
  uint own = gl_LocalInvocationID.x;
  for (uint stride = 1u; stride < p.lanes; stride *= 4u) {
    exchange[own] = value;
    barrier();
    [[unroll]] for (uint far = 0u; far < 2u; ++far) {
      uint base = own ^ (2u * far * stride);
      if (2u * far * stride < p.lanes) {
        float a = exchange[base], b = exchange[base ^ stride];
        precise float pair = takes_largest ? max(a, b) : a + b;  // So that the lanes agree to the last bit.
        value = far == 0u ? pair : takes_largest ? max(value, pair) : value + pair;
      }
    }
    barrier();
  }
  return value;
}

// A lane takes four classes in a turn, `lanes` apart.
vec4 load_classes(Ref ref, uint i, float outside) {
  vec4 values = vec4(outside);
  [[unroll]] for (uint j = 0u; j < 4u; ++j) {
    if (i + j * p.lanes < end) values[j] = load_float(ref, row * p.classes + i + j * p.lanes);
  }
  return values;
}

// A NaN that the maximum misses still reaches the sum.
vec2 measure_logits() {
  float largest = kLowest;
  for (uint i = first + lane; i < end; i += 4u * p.lanes) {
    vec4 x = load_classes(p.logits, i, kLowest);
    largest = max(largest, max(max(x.x, x.y), max(x.z, x.w)));
  }
  largest = across_lanes(largest, true);
  vec4 sums = vec4(0.0);
  for (uint i = first + lane; i < end; i += 4u * p.lanes) {
    vec4 x = load_classes(p.logits, i, 0.0) - largest;
    [[unroll]] for (uint j = 0u; j < 4u; ++j) sums[j] += i + j * p.lanes < end ? exp_of(x[j]) : 0.0;
  }
  return vec2(largest, across_lanes((sums.x + sums.y) + (sums.z + sums.w), false));
}

vec2 join_measures() {
  uint end_part = row < p.rows ? (row + 1u) * p.parts : 0u;
  float largest = kLowest;
  for (uint i = row * p.parts + lane; i < end_part; i += p.lanes) {
    largest = max(largest, load_float(p.measures, 2u * i));
  }
  largest = across_lanes(largest, true);
  float sum = 0.0;
  for (uint i = row * p.parts + lane; i < end_part; i += p.lanes) {
    sum += load_float(p.measures, 2u * i + 1u) * exp_of(load_float(p.measures, 2u * i) - largest);
  }
  return vec2(largest, across_lanes(sum, false));
}

// Gives the lane's share of a dense loss.
float finish_classes(float largest, float sum) {
  uint id = 0u;
  if (kKind == kSparseEntropy && row < p.rows) {
    id = load_id(p.labels_are_wide, p.labels, row);
    if (id >= p.classes) fault();
  }
  float log_sum = kKind == kSoftmax ? 0.0 : log_of(sum);
  float loss = 0.0;
  for (uint i = first + lane; i < end; i += 4u * p.lanes) {
    vec4 x = load_classes(p.logits, i, 0.0) - largest;
    vec4 labels = kKind == kDenseEntropy ? load_classes(p.labels, i, 0.0) : vec4(0.0);
    [[unroll]] for (uint j = 0u; j < 4u; ++j) {
      uint own = i + j * p.lanes;
      if (own < end) {
        if (kKind == kDenseEntropy) loss += labels[j] * (log_sum - x[j]);
        if (kKind == kSparseEntropy && own == id) {
          labels[j] = 1.0;
          store_float(p.losses, row, log_sum - x[j]);
        }
        float value = kKind == kLogSoftmax ? x[j] - log_sum : exp_of(x[j]) / sum - labels[j];
        store_float(p.result, row * p.classes + own, value);
      }
    }
  }
  return loss;
}

void main() {
  uint task = (GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x) / p.lanes;
  lane = gl_LocalInvocationID.x % p.lanes;
  row = task / p.parts;
  first = task % p.parts * p.part;
  end = row < p.rows ? min(first + p.part, p.classes) : 0u;
  bool leads = lane == 0u && row < p.rows;

  vec2 measure = p.pass == kFinish ? join_measures() : measure_logits();
  if (p.pass == kMeasure) {
    if (leads) {
      store_float(p.measures, 2u * task, measure.x);
      store_float(p.measures, 2u * task + 1u, measure.y);
    }
    return;
  }
  float loss = finish_classes(measure.x, measure.y);
  if (kKind == kDenseEntropy) {
    loss = across_lanes(loss, false);
    if (leads) store_float(p.losses, task, loss);
  }
}

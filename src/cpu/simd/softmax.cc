#include <cmath>

#include "cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// Calls `visit(at, read)` for each vector of a row, where `read(row, others)` loads it, with `others` in any
// lanes past the row's end.
template <typename Visitor>
HWY_INLINE void for_each_vector(int64_t count, const Visitor& visit) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    visit(at, [at](const float* row, float) HWY_ATTR { return load(row + at); });
  }
  if (at < count) {
    visit(at,
          [=](const float* row, float others) HWY_ATTR { return load_first(row + at, count - at, others); });
  }
}

struct Normalizer {
  float largest;
  float sum;  // Of the exponentials.
};

// Writes e^(logit - largest). A NaN that the maximum misses still reaches the sum.
HWY_INLINE Normalizer exponentiate(const float* logits, int64_t classes, float* result) {
  Vector largest = splat(-math::kInfinity);
  for_each_vector(classes, [&](int64_t, const auto& read)
                               HWY_ATTR { largest = hn::Max(largest, read(logits, -math::kInfinity)); });
  largest = hn::MaxOfLanes(kFloats, largest);
  Vector sum = hn::Zero(kFloats);
  for_each_vector(classes, [&](int64_t at, const auto& read) HWY_ATTR {
    const Vector value = math::exp_of_nonpositive(read(logits, -math::kInfinity) - largest);
    sum += value;
    at + kLanes <= classes ? store(value, result + at) : store_first(value, result + at, classes - at);
  });
  return {hn::GetLane(largest), hn::GetLane(hn::SumOfLanes(kFloats, sum))};
}

HWY_INLINE void normalize(float* values, int64_t classes, float sum) {
  transform(
      values, classes, [&](Vector value) HWY_ATTR { return value / splat(sum); }, values);
}

void softmax(const float* logits, int64_t classes, bool log, float* result) {
  const Normalizer norm = exponentiate(logits, classes, result);
  if (!log) return normalize(result, classes, norm.sum);
  const Vector log_sum = splat(std::log(norm.sum));
  transform(
      result, classes, [&](Vector logit) HWY_ATTR { return (logit - splat(norm.largest)) - log_sum; },
      logits);
}

float cross_entropy(const float* logits, const float* labels, int64_t classes, float* gradient) {
  const Normalizer norm = exponentiate(logits, classes, gradient);
  transform(
      gradient, classes, [&](Vector value, Vector label) HWY_ATTR { return value / splat(norm.sum) - label; },
      gradient, labels);
  const Vector log_sum = splat(std::log(norm.sum));
  Vector loss = hn::Zero(kFloats);
  for_each_vector(classes, [&](int64_t, const auto& read) HWY_ATTR {
    loss = hn::MulAdd(read(labels, 0.0F), log_sum - (read(logits, norm.largest) - splat(norm.largest)), loss);
  });
  return hn::GetLane(hn::SumOfLanes(kFloats, loss));
}

float sparse_cross_entropy(const float* logits, int64_t label, int64_t classes, float* gradient) {
  const Normalizer norm = exponentiate(logits, classes, gradient);
  normalize(gradient, classes, norm.sum);
  gradient[label] -= 1;
  return std::log(norm.sum) - (logits[label] - norm.largest);
}

}  // namespace

void add_softmax_routines(Routines& routines) {
  routines.softmax = softmax;
  routines.cross_entropy = cross_entropy;
  routines.sparse_cross_entropy = sparse_cross_entropy;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

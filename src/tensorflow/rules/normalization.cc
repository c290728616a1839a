// The norms that TensorFlow has ops for, which tf-keras uses. Keras 3 spells its own in plain ops, and the
// engine fuses both alike.

#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/reduction.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

double epsilon_of(const Site& site) { return site.real("epsilon", 1e-4); }

bool is_training(const Site& site) { return site.flag("is_training", true); }

Term images(const Site& site, Term x) {
  require_channels_last(site);
  return with_rank(x, 4, 5);
}

Term sum_by_channel(Term x) { return reduce(kAdd, x, axes_of(x, 0, 1)); }
Term mean_by_channel(Term x) { return call(ir::kMean, {x, axes_of(x, 0, 1)}, {{"keep_dims", false}}); }
Term inverse_deviation(Term variance, double epsilon) { return 1 / compute(kSqrt, variance + epsilon); }

Term count_by_channel(Term x) {
  const Term sizes = call(ir::kGather, {shape_of(x), axes_of(x, 0, 1), x.index(0)}, {{"batch_dims", 0}});
  return cast(reduce(kMultiply, sizes, x.index(0)), DType::kFloat32);
}

// `vector`, once it is sure that it has an entry for each channel of x.
Term by_channel(Term x, Term vector) { return with_shape_of(sum_by_channel(x), vector); }

// The result, the running mean and variance, the mean and variance that were used, and an unused reserve.
Terms batch_norm(const Site& site) {
  const Term x = images(site, site[0]);
  const Term mean = is_training(site) ? mean_by_channel(x) : site[3];
  const Term variance = is_training(site) ? mean_by_channel(square(x - mean)) : site[4];
  Terms results = {normalize(x, site[1], site[2], mean, variance, epsilon_of(site)),
                   mean,
                   variance,
                   mean,
                   variance,
                   x.like(0)};

  if (!is_training(site)) return results;

  const Term count = count_by_channel(x);
  results[2] = variance * (count / compute(kMaximum, {count - 1, count.like(1)}));
  if (const double rate = site.real("exponential_avg_factor", 1); rate != 1) {
    for (const int i : {1, 2}) results[i] = by_channel(x, site[i + 2]) * (1 - rate) + results[i] * rate;
  }
  return results;
}

// What Grappler makes of a batch norm and the activation after it.
Terms activated_batch_norm(const Site& site) {
  Terms results = batch_norm(site);
  for (size_t i = 5; i < site.inputs.size(); ++i)
    results[0] = results[0] + with_shape_of(results[0], site[i]);
  const std::string_view activation = site.node.or_zero("activation_mode").string();
  if (!activation.empty()) results[0] = apply_named(activation, results[0], site);
  return results;
}

Terms batch_norm_gradient(const Site& site) {
  const Term x = images(site, site[1]);
  const Term gradient = with_shape_of(x, site[0]);
  const Term centred = x - by_channel(x, site[3]);
  const Term inverse = inverse_deviation(by_channel(x, site[4]), epsilon_of(site));
  const Term slope = inverse * by_channel(x, site[2]);
  const Term explained = mean_by_channel(gradient * centred) * square(inverse);
  const Term passed =
      is_training(site) ? gradient - mean_by_channel(gradient) - centred * explained : gradient;
  const Term nothing = call(ir::kBroadcastTo, {x.like(0), x.indices({0})});
  // An empty batch has a variance of NaN, which must not reach the weights.
  const Term by_scale = zero_with(count_by_channel(x), sum_by_channel(gradient * centred) * inverse);
  return {passed * slope, by_scale, sum_by_channel(gradient), nothing, nothing};
}

}  // namespace

Term normalize(Term x, Term scale, Term offset, Term mean, Term variance, double epsilon) {
  const Term slope = inverse_deviation(by_channel(x, variance), epsilon) * by_channel(x, scale);
  return (x - by_channel(x, mean)) * slope + by_channel(x, offset);
}

Rules normalization_rules() {
  return {
      {"FusedBatchNormGradV3", "T T float U U U", batch_norm_gradient},
      {"FusedBatchNormV3", "T U U U U", batch_norm},
      {"_FusedBatchNormEx", "T U U U U num_side_inputs*T", activated_batch_norm},
  };
}

}  // namespace wootz::tensorflow::rules

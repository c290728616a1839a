// Pooling of images with their channels last.

#include "ir/ops/pooling.h"

#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Pooling;

// The V2 forms take the window and the strides as their last two inputs.
ir::Attributes settings(const Site& site, ir::Pooling pooling) {
  const auto spatial = [&](const char* name, size_t from_last) {
    const Dims all = site.node.op.ends_with("V2")
                         ? constant_of(site[site.inputs.size() - from_last], name).indices()
                         : site.node.at(name).integers();
    decline_unless(all.rank() == 4 && all[0] == 1 && all[3] == 1 && std::min(all[1], all[2]) > 0 &&
                       std::in_range<int32_t>(std::max(all[1], all[2])),
                   "it does not pool over just the height and the width");
    return all.slice(1, 3);
  };
  require_channels_last(site);
  const Dims sizes = spatial("ksize", 2);
  const std::string_view padding = site.node.at("padding").string();
  Dims paddings(padding == "SAME" ? 0 : 4, 0);
  if (padding == "EXPLICIT") {
    const Dims all = site.node.at("explicit_paddings").integers();
    decline_unless(all.rank() == 8 && all.slice(0, 2) + all.slice(6, 8) == paddings,
                   "it pads the batch or the channels");
    paddings = all.slice(2, 6);
    for (int64_t i = 0; i < 4; ++i) decline_unless(paddings[i] < sizes[i / 2], "a window holds only padding");
  }
  return {{"pooling", pooling}, {"sizes", sizes}, {"strides", spatial("strides", 1)}, {"paddings", paddings}};
}

template <ir::Pooling kPooling>
Terms pool(const Site& site) {
  return call(ir::kPool, site[0], settings(site, kPooling));
}

// The second input is the forward result, which the engine has no use for.
Term max_gradient(const Site& site) {
  return call(ir::kMaxPoolGradient, {site[0], with_shape_of(site[1], site[2])}, settings(site, kMaximum));
}

Term max_tangent(const Site& site) {
  return with_shape_of(site[1], call(ir::kMaxPoolTangent, {site[0], site[2]}, settings(site, kMaximum)));
}

Term average_gradient(const Site& site) {
  return call(ir::kAveragePoolGradient, {site[1], site[0]}, settings(site, kAverage));
}

}  // namespace

Rules pooling_rules() {
  return {
      {"AvgPool", "T", pool<kAverage>},
      {"AvgPoolGrad", "int32 T", by<average_gradient>},
      {"MaxPool", "T", pool<kMaximum>},
      {"MaxPoolV2", "T int32 int32", pool<kMaximum>},
      {"MaxPoolGrad", "T T T", by<max_gradient>},
      {"MaxPoolGradV2", "T T T int32 int32", by<max_gradient>},
      {"MaxPoolGradGrad", "T T T", by<max_tangent>},
      {"MaxPoolGradGradV2", "T T T int32 int32", by<max_tangent>},
  };
}

}  // namespace wootz::tensorflow::rules

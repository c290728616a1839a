// Reductions.

#include "ir/ops/reduction.h"

#include "ir/ops/indexing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

template <ir::Function kFunction>
Terms reduction(const Site& site) {
  return reduce(kFunction, site[0], site[1], site.flag("keep_dims"));
}

template <ir::Function kFunction>
Terms position(const Site& site) {
  return call(ir::kArgExtreme, {site[0], with_rank(site[1], 0)},
              {{"function", kFunction}, {"dtype", site.dtype("output_type", DType::kInt64)}});
}

Term mean(const Site& site) { return call(ir::kMean, site.inputs, {{"keep_dims", site.flag("keep_dims")}}); }

Term segment_sum(const Site& site) {
  return call(ir::kSegmentSum, {site[0], site[1], with_rank(site[2], 0)});
}

}  // namespace

Rules reduction_rules() {
  return {
      {"All", "bool Tidx?", reduction<kAnd>},
      {"Any", "bool Tidx?", reduction<kOr>},
      {"Max", "T Tidx?", reduction<kMaximum>},
      {"Min", "T Tidx?", reduction<kMinimum>},
      {"Prod", "T Tidx?", reduction<kMultiply>},
      {"Sum", "T Tidx?", reduction<kAdd>},
      {"Mean", "T Tidx?", by<mean>},
      {"ArgMax", "T Tidx?", position<kMaximum>},
      {"ArgMin", "T Tidx?", position<kMinimum>},
      {"L2Loss", "T", [](Term x) { return reduce(kAdd, square(x) * 0.5, axes_of(x, 0, 0)); }},
      {"UnsortedSegmentSum", "T Tindices Tnumsegments?", by<segment_sum>},
  };
}

}  // namespace wootz::tensorflow::rules

// Reductions, running totals and rankings.

#include "ir/ops/reduction.h"

#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/sequence.h"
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

template <ir::Function kFunction>
Terms scan(const Site& site) {
  return call(
      ir::kScan, {site[0], with_rank(site[1], 0)},
      {{"function", kFunction}, {"exclusive", site.flag("exclusive")}, {"reverse", site.flag("reverse")}});
}

Terms top_k(const Site& site) {
  const Terms found = call_all(ir::kTopK, {site[0], with_rank(site[1], 0)});
  return {found[0], cast(found[1], site.dtype("index_type", DType::kInt32))};
}

// False for a row with a score that is not finite, or with a target that is no class.
Term in_top_k(const Site& site) {
  const Term scores = with_rank(site[0], 2);
  const Term classes = scores.index(1);
  const Term is_finite =
      reduce(kAnd, compute(kAbs, scores) < std::numeric_limits<double>::infinity(), classes);
  const Term depth = call(ir::kGather, {shape_of(scores), classes, scores.index(0)}, {{"batch_dims", 0}});
  const Term yes = cast(scores.like(1), DType::kBool);
  const Term is_target =
      call(ir::kOneHot, {with_shape_of(is_finite, site[1]), yes, yes.like(0), depth}, {{"axis", -1}});
  const Term own = reduce(kAdd, select(is_target, scores, scores.like(0)), classes, true);
  const Term better = cast(reduce(kAdd, cast(scores > own, DType::kInt32), classes), site[2].dtype());
  return compute(
      kAnd, {compute(kAnd, {is_finite, reduce(kOr, is_target, classes)}), better < with_rank(site[2], 0)});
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
      {"Cumprod", "T Tidx?", scan<kMultiply>},
      {"Cumsum", "T Tidx?", scan<kAdd>},
      {"InTopKV2", "float T? T?", by<in_top_k>},
      {"TopKV2", "T Tk?", top_k},
  };
}

}  // namespace wootz::tensorflow::rules

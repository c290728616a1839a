// Constants, ops that only pass their inputs on, and ops that compute shapes.

#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/training.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

Terms forward(const Site& site) { return site.inputs; }

Term stop_gradient(const Site& site) {
  return site[0].dtype() == DType::kFloat32 ? call(ir::kStopGradient, site[0]) : site[0];
}

Term constant(const Site& site) {
  return {&site.builder, site.builder.constant(site.node.at("value").tensor())};
}

Terms shapes(const Site& site) {
  Terms results;
  for (const Term input : site.inputs)
    results.push_back(shape_of(input, site.dtype("out_type", DType::kInt32)));
  return results;
}

Term size(const Site& site) { return cast(count_of(site[0]), site.dtype("out_type", DType::kInt32)); }

Term ensure_shape(const Site& site) {
  const std::optional<Shape> known = site.node.at("shape").shape();
  if (!known) return site[0];
  const Term x = with_rank(site[0], known->rank());
  const Term sizes = x.indices(*known);
  return with_shape_of(call(ir::kBroadcastTo, {x.like(0), select(sizes < 0, shape_of(x), sizes)}), x);
}

// Where each part of a concatenation starts.
Terms concat_offsets(const Site& site) {
  const Term first = with_rank(site.inputs.at(1), 1);
  const Term rank = reshape(shape_of(first), {});
  const Term axis = compute(kFloorModulo, {cast(with_rank(site[0], 0), DType::kInt64), rank});
  const Term along = call(ir::kOneHot, {axis, first.like(1), first.like(0), rank}, {{"axis", 0}});
  Terms offsets = filled_like(first, 0);
  for (size_t i = 1; i + 1 < site.inputs.size(); ++i) offsets.push_back(offsets.back() + site[i] * along);
  return offsets;
}

Term invert_permutation(Term permutation) {
  const Term length = reshape(shape_of(with_rank(permutation, 1)), {});
  // A transposition rejects what is not a permutation.
  const Term probe = call(ir::kReshape, {length, filled_like(permutation, 1)});
  call(ir::kTranspose, {probe, permutation});
  const Term positions = call(ir::kRange, {length.like(0), length, length.like(1)});
  return call(ir::kStitch, {cast(positions, permutation.dtype()), permutation});
}

// The inputs are N tensors of ids, then N of rows. Gradients use it to put shapes together.
Term stitch(const Site& site) {
  const size_t parts = site.inputs.size() / 2;
  Terms all_ids;
  Terms all_rows;
  for (size_t i = 0; i < parts; ++i) {
    const Term ids = site[i];
    const Term rows = site[parts + i];
    const Term id_axes = shape_of(shape_of(ids));
    const Term leading = call(ir::kSlice, {shape_of(rows), ids.indices({0}), id_axes});
    with_shape_of(call(ir::kBroadcastTo, {ids.like(0), leading}), ids);
    const Term row_shape = call(ir::kSlice, {shape_of(rows), id_axes, ids.indices({-1})});
    all_ids.push_back(reshape(ids, {-1}));
    all_rows.push_back(
        call(ir::kReshape, {rows, call(ir::kConcat, {shape_of(all_ids.back()), row_shape, ids.index(0)})}));
  }
  all_ids.push_back(site.inputs.at(0).index(0));
  all_rows.push_back(all_ids.back());
  return call(ir::kStitch, {call(ir::kConcat, all_rows), call(ir::kConcat, all_ids)});
}

}  // namespace

Rules shape_rules() {
  return {
      {"Const", "", by<constant>},
      {"NoOp", "", forward},
      {"Identity", "T", forward},
      {"IdentityN", "T...", forward},
      {"PreventGradient", "T", forward},
      {"Snapshot", "T", forward},
      {"StopGradient", "T", by<stop_gradient>},
      {"EnsureShape", "T", by<ensure_shape>},

      {"Shape", "T", shapes},
      {"ShapeN", "N*T", shapes},
      {"Size", "T", by<size>},
      {"Rank", "T", [](Term x) { return cast(rank_of(x), DType::kInt32); }},
      {"Range", "Tidx? Tidx? Tidx?", same_as<ir::kRange>},
      {"BroadcastArgs", "T? T?", same_as<ir::kBroadcastShapes>},
      {"BroadcastGradientArgs", "T? T?", same_as<ir::kBroadcastAxes>},
      {"ConcatOffset", "int32 N*shape_type?", concat_offsets},
      {"DynamicStitch", "N*int32 N*T", by<stitch>},
      {"InvertPermutation", "T?", [](Term x) { return invert_permutation(x); }},
  };
}

}  // namespace wootz::tensorflow::rules

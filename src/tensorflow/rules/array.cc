// Ops that make, rearrange or pick from arrays.

#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

Term fill(Term sizes, Term value) {
  return call(ir::kBroadcastTo, {reshape(with_rank(value, 0, 1), {}), with_rank(sizes, 0, 1)});
}

Term squeeze(const Site& site) {
  return call(ir::kSqueeze, {site[0], site[0].indices(site.node.or_zero("squeeze_dims").integers())});
}

Term pack(const Site& site) {
  const Term axis = site.inputs.at(0).index(site.integer("axis"));
  Terms operands;
  for (const Term part : site.inputs) {
    operands.push_back(call(ir::kExpandDims, {with_shape_of(site[0], part), axis}));
  }
  operands.push_back(axis);
  return call(ir::kConcat, operands);
}

Terms split(Term x, Term sizes, Term axis, int64_t parts) {
  return call_all(ir::kSplit, {x, sizes, axis}, {{"parts", parts}});
}

Terms unpack(const Site& site) {
  const Term axis = site[0].index(site.integer("axis"));
  Terms parts = split(site[0], axis.indices({}), axis, site.integer("num"));
  for (Term& part : parts) part = call(ir::kSqueeze, {part, axis});
  return parts;
}

ir::Attributes slice_masks(const Site& site) {
  const auto mask = [&](const char* name) { return ir::Attributes::Entry(name, site.integer(name)); };
  return {mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"), mask("new_axis_mask"),
          mask("shrink_axis_mask")};
}

Term strided_slice_gradient(const Site& site) {
  return call(ir::kStridedUnslice, {site[4], site[0], site[1], site[2], site[3]}, slice_masks(site));
}

Term gather(const Site& site) {
  return call(ir::kGather, {site[0], site[1], with_rank(site[2], 0)},
              {{"batch_dims", site.integer("batch_dims")}});
}

void require_checked_indices(const Site& site) {
  decline_unless(site.node.or_zero("bad_indices_policy").string() != "IGNORE", "it ignores bad indices");
}

Term gather_at(const Site& site) {
  require_checked_indices(site);
  return call(ir::kGatherAt, site.inputs);
}

Term scatter_at(const Site& site) {
  require_checked_indices(site);
  return call(ir::kScatterAt, {site[1], site[0], site[2]});
}

Term one_hot(const Site& site) {
  const int64_t axis = site.integer("axis", -1);
  decline_unless(axis >= -1, "its axis is below -1");
  return call(ir::kOneHot, {site[0], site[2], site[3], with_rank(site[1], 0)}, {{"axis", axis}});
}

}  // namespace

Rules array_rules() {
  return {
      {"Fill", "index_type? T", [](Term sizes, Term value) { return fill(sizes, value); }},
      {"OnesLike", "T", [](Term x) { return filled_like(x, 1); }},
      {"ZerosLike", "T", [](Term x) { return filled_like(x, 0); }},
      {"OneHot", "TI int32 T T", by<one_hot>},

      {"BroadcastTo", "T Tidx?", same_as<ir::kBroadcastTo>},
      {"ExpandDims", "T Tdim?", same_as<ir::kExpandDims>},
      {"Reshape", "T Tshape?", same_as<ir::kReshape>},
      {"ReverseV2", "T Tidx?", same_as<ir::kReverse>},
      {"Squeeze", "T", by<squeeze>},
      {"Tile", "T Tmultiples?", same_as<ir::kTile>},
      {"Transpose", "T Tperm?", same_as<ir::kTranspose>},

      {"ConcatV2", "N*T Tidx?", same_as<ir::kConcat>},
      {"Pack", "N*T", by<pack>},
      {"Pad", "T Tpaddings?",
       [](Term x, Term paddings) {
         return call(ir::kPad, {x, x.like(0), paddings});
       }},
      {"PadV2", "T Tpaddings? T",
       [](const Site& in) {
         return call(ir::kPad, {in[0], with_rank(in[2], 0), in[1]});
       }},

      {"GatherV2", "Tparams Tindices Taxis", by<gather>},
      {"GatherNd", "Tparams Tindices", by<gather_at>},
      {"ScatterNd", "Tindices T Tindices", by<scatter_at>},
      {"Slice", "T Index Index", same_as<ir::kSlice>},
      {"Split", "int32 T",
       [](const Site& in) {
         return split(in[1], in[0].indices({}), with_rank(in[0], 0), in.integer("num_split"));
       }},
      {"SplitV", "T Tlen int32",
       [](const Site& in) { return split(in[0], in[1], in[2], in.integer("num_split")); }},
      {"StridedSlice", "T Index Index Index",
       [](const Site& in) { return call(ir::kStridedSlice, in.inputs, slice_masks(in)); }},
      {"StridedSliceGrad", "Index Index Index Index T", by<strided_slice_gradient>},
      {"Unpack", "T", unpack},
  };
}

}  // namespace wootz::tensorflow::rules

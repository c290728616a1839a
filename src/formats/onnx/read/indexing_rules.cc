// Ops that follow or find positions.

#include "formats/onnx/read/rule.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/reduction.h"
#include "ir/ops/sequence.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;

Term gather(const Site& in) {
  const int64_t axis = in.integer("axis", 0);
  const Term ids = from_start(in[1], length_of(in[0], axis));
  if (!fact(ids).shape || rank(ids) > 1) return nn::gather(in[0], ids, axis);
  const Layout layout = Layout::of(in[0]);
  const Term picked = nn::gather(layout.enter(in[0]), ids, layout.place(axis));
  return (rank(ids) == 0 ? layout.without({axis}) : layout).leave(picked);
}

// Along `axis`, where the axes before it are shared with the ids.
Term gather_in_batches(Term table, Term ids, int64_t axis) {
  return call(ir::kGather, {table, ids, ids.index(axis)}, {{"batch_dims", axis}});
}

Term gather_elements(Term table, Term given, int64_t axis) {
  const int64_t last = rank(table) - 1;
  const Layout layout = Layout(count_up(0, last + 1)).with_last(axis);
  const Term ids = transposed(from_start(given, length_of(table, axis)), layout.order());
  const Term part = sliced(layout.enter(table), ids.indices(Dims(last, 0)), sizes_of(ids, 0, last),
                           ids.indices(Dims(last, 1)));
  return layout.leave(gather_in_batches(part, ids, last));
}

// A tensor of these sizes in which each element is its own row-major position.
Term numbered(Term sizes) { return reshaped(positions(reduce(kMultiply, sizes, sizes.index(0))), sizes); }

// A table as rows, after `first` axes that stay, and the row that each list of coordinates names.
struct Rows {
  Rows(Term whole, Term coordinates, int64_t first) : table(whole), ids(coordinates) {
    require(rank(coordinates) > 0, "its indices are a scalar");
    const int64_t axes = known_shape(coordinates).back();
    decline_unless(axes != kAny, "with a number of coordinates that is not fixed");
    require(0 <= first && first <= rank(whole) - axes, "its indices do not fit its data");
    const Term sizes = sizes_of(whole, first, first + axes);
    const Term count = reduce(kMultiply, sizes, sizes.index(0));
    table = reshaped(whole,
                     list_of({sizes_of(whole, 0, first), count, sizes_of(whole, first + axes, rank(whole))}));
    ids = axes > 0 ? call(ir::kGatherAt, {numbered(sizes), from_start(coordinates, sizes)})
                   : broadcast_to(sizes.index(0), sizes_of(coordinates, 0, rank(coordinates) - 1));
  }

  Term table, ids;
};

Term gather_at(const Site& in) {
  const int64_t batch_axes = in.integer("batch_dims", 0);
  const Rows rows(in[0], in[1], batch_axes);
  return gather_in_batches(rows.table, rows.ids, batch_axes);
}

// Puts the node's updates in these rows of the table, or adds them there.
Term scatter(const Site& in, Term table, Term given_ids) {
  const Term ids = reshape(given_ids, {-1}), count = length_of(ids, 0), rows = length_of(table, 0);
  const Term updates = reshaped(in[2], list_of({count, sizes_of(table, 1, rank(table))}));
  if (in.choice("reduction", {"none", "add"}) == 1)
    return reshaped_like(in[0], table + call(ir::kSegmentSum, {updates, ids, rows}));
  // Of several updates to a row the last wins. Sorting is stable, so it is the last of their run.
  const Terms sorted = call_all(ir::kTopK, {cast(ids, DType::kInt32), count});
  const Term none = sorted[0].like(-1);
  const Term next = padded(sorted[0], ids.indices({-1}), ids.indices({1}), none);
  const Term winners =
      call(ir::kSegmentSum, {sorted[1] + 1, select(equal(sorted[0], next), none, sorted[0]), rows});
  const Term sources = select(winners > 0, to_int64(winners) - 1 + rows, positions(rows));
  return reshaped_like(in[0], nn::gather(concatenate({table, updates}, 0), sources, 0));
}

Term scatter_at(const Site& in) {
  const Rows rows(in[0], in[1], 0);
  return scatter(in, rows.table, rows.ids);
}

Term scatter_elements(const Site& in) {
  const Term places = numbered(sizes_of(in[0], 0, rank(in[0])));
  return scatter(in, reshape(in[0], {-1}), gather_elements(places, in[1], in.integer("axis", 0)));
}

// The positions along `axis`, shaped to broadcast against a tensor of this rank.
Term positions_along(Term length, int64_t axis, int64_t axes) {
  return reshaped(positions(length),
                  list_of({length, length.indices(Dims(axes - 1 - normalize_axis(axis, axes), 1))}));
}

Term one_hot(const Site& in) {
  const int64_t axis = in.integer("axis", -1);
  const Term depth = scalar(to_int64(in[1]));
  const Term ids = expand_dims(from_start(to_int64(in[0]), depth), axis);
  const auto value = [&](int64_t which) { return nn::gather(in[2], ids.index(which), 0); };
  return select(equal(ids, positions_along(depth, axis, rank(ids))), value(1), value(0));
}

Term triangle(const Site& in) {
  const Term x = in[0];
  const Term diagonals = positions(length_of(x, -1)) - expand_dims(positions(length_of(x, -2)), 1);
  const Term edge = in.has(1) ? scalar(in[1]) : x.index(0);
  return select(in.flag("upper", true) ? diagonals < edge : diagonals > edge, x.like(0), x);
}

Term reverse_sequences(const Site& in) {
  const int64_t time = in.integer("time_axis", 0);
  require((time == 0 || time == 1) && in.integer("batch_axis", 1) == 1 - time && rank(in[0]) >= 2,
          "its time and batch are not the first two axes");
  const Layout layout(Dims{1 - time, time} + count_up(2, rank(in[0])));
  const Term steps = positions(length_of(in[0], time)), lengths = expand_dims(to_int64(in[1]), 1);
  return layout.leave(
      gather_in_batches(layout.enter(in[0]), select(steps < lengths, lengths - 1 - steps, steps), 1));
}

Terms top_k(const Site& in) {
  decline_unless(in[0].dtype() != DType::kInt64, "on int64");
  const Term count = in.has("k") ? in[0].index(in.integer("k")) : scalar(in[1]);
  const Layout layout = Layout::of(in[0]).with_last(in.integer("axis", -1));
  const auto oriented = [&](Term x) {
    return in.flag("largest", true) ? x : is_index(x.dtype()) ? -1 - x : -x;
  };
  const Terms top = call_all(ir::kTopK, {oriented(layout.enter(in[0])), count});
  return {layout.leave(oriented(top[0])), layout.leave(to_int64(top[1]))};
}

Term first_extreme(ir::Function function, Term x, int64_t axis) {
  return call(ir::kArgExtreme, {x, x.index(axis)}, {{"function", function}, {"dtype", DType::kInt64}});
}

template <ir::Function kFunction>
Terms arg_extreme(const Site& in) {
  const Layout layout = Layout::of(in[0]);
  const int64_t axis = in.integer("axis", 0), place = layout.place(axis);
  const Term x = layout.enter(in[0]);
  const Term found = in.flag("select_last_index")
                         ? length_of(x, place) - 1 -
                               first_extreme(kFunction, call(ir::kReverse, {x, x.indices({place})}), place)
                         : first_extreme(kFunction, x, place);
  return in.flag("keepdims", true) ? layout.leave(expand_dims(found, place))
                                   : layout.without({axis}).leave(found);
}

Term hard_max(Term x) {
  const Term winners = expand_dims(first_extreme(kMaximum, x, -1), -1);
  return to_float(equal(winners, positions(length_of(x, -1))));
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.add(kMoving,
            {
                {"Gather", "axis", by<gather>},
                {"GatherElements", "axis",
                 [](const Site& in) { return gather_elements(in[0], in[1], in.integer("axis", 0)); }},
                {"GatherND", "batch_dims", by<gather_at>},
                {"ReverseSequence", "batch_axis time_axis", by<reverse_sequences>},
                {"Trilu", "upper", by<triangle>},
            });
  rules.add(0, {
                   {"ArgMax", "axis keepdims select_last_index", arg_extreme<kMaximum>},
                   {"ArgMin", "axis keepdims select_last_index", arg_extreme<kMinimum>},
                   {"OneHot", "axis", by<one_hot>},
                   {"Scatter", "axis", by<scatter_elements>},
                   {"ScatterElements", "axis reduction", by<scatter_elements>},
                   {"ScatterND", "reduction", by<scatter_at>},
                   {"TopK", "axis k largest sorted", top_k},
               });
  rules.add(kOnFloats, {{"Hardmax", "axis", [](const Site& in) { return along_classes(in, hard_max); }}});
}

}  // namespace wootz::formats::onnx::reading

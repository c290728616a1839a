#include "formats/onnx/read/notation.h"

#include <numeric>

#include "ir/ops/layout.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"

namespace wootz::formats::onnx::reading {
namespace {

struct Transposition {
  Term operand;
  Dims order;
};

// What `x` is the transposition of, if anything.
std::optional<Transposition> find_transposition(Term x) {
  const ir::Node& producer = x.builder->graph().producer(x.value);
  if (!producer.is(ir::kTranspose)) return std::nullopt;
  return Transposition{{x.builder, producer.operands[0]},
                       fact({x.builder, producer.operands[1]}).elements.value().indices()};
}

Dims inverse(const Dims& order) {
  Dims places(order.size());
  for (int64_t i = 0; i < order.rank(); ++i) places[order[i]] = i;
  return places;
}

Term pick(Term vector, const Dims& places) { return nn::gather(vector, vector.indices(places), 0); }

}  // namespace

const Shape& known_shape(Term x) {
  decline_unless(fact(x).shape.has_value(), "on a value whose number of axes is not fixed");
  return *fact(x).shape;
}

Dims known_integers(Term x, std::string_view name) {
  decline_unless(fact(x).is_constant(), "with ", name, " that are not constant");
  require(is_index(x.dtype()), "its ", name, " are ", x.dtype());
  return fact(x).elements->indices();
}

int64_t known_count(Term x, std::string_view name) {
  decline_unless(fact(x).is_fixed(), "with a number of ", name, " that is not fixed");
  return known_shape(x).count();
}

std::optional<double> find_number(Term x) {
  const Fact& known = fact(x);
  if (!known.is_constant() || known.elements->count() != 1) return std::nullopt;
  return known.elements->number(0);
}

bool is_at_least(Term x, double lowest) {
  const Fact& known = fact(x);
  for (int64_t i = 0; known.is_constant() && i < known.elements->count(); ++i) {
    if (!(known.elements->number(i) >= lowest)) return false;
  }
  return known.is_constant();
}

Dims count_up(int64_t first, int64_t last) {
  Dims numbers(std::max<int64_t>(last - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Dims normalize_axes(const Dims& axes, int64_t rank) {
  Dims seen;
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, rank);
    require(std::ranges::count(seen, axis) == 0, "the axes ", axes, " name axis ", axis, " more than once");
    seen.push_back(axis);
  }
  return seen;
}

Term sizes_of(Term x, const Dims& axes) {
  Dims places, sizes;
  const std::optional<Transposition> inner = find_transposition(x);
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, rank(x));
    places.push_back(inner ? inner->order[axis] : axis);
    sizes.push_back(known_shape(x)[axis]);
  }
  if (std::ranges::count(sizes, kAny) == 0) return x.indices(sizes);
  const Term all = shape_of(inner ? inner->operand : x);
  return places == count_up(0, rank(x)) ? all : pick(all, places);
}

Term sizes_of(Term x, int64_t first, int64_t last) { return sizes_of(x, count_up(first, last)); }

Term length_of(Term x, int64_t axis) {
  const int64_t size = known_shape(x)[normalize_axis(axis, rank(x))];
  return size != kAny ? x.index(size) : scalar(sizes_of(x, {axis}));
}

Term list_of(Terms parts) {
  for (Term& part : parts) part = to_int64(fact(part).shape == Shape{} ? reshape(part, {1}) : part);
  return concatenate(parts, 0);
}

Term spread(Term values, const Dims& places, int64_t length, int64_t otherwise) {
  if (fact(values).is_fixed()) {
    require(known_shape(values).count() == places.rank(), "it has ", known_shape(values).count(),
            " numbers for ", places.rank(), " axes");
  }
  Dims sources(length, places.rank());
  for (int64_t i = 0; i < places.rank(); ++i) sources[places[i]] = i;
  return pick(list_of({reshape(values, {places.rank()}), values.indices({otherwise})}), sources);
}

Term scalar(Term x) { return fact(x).shape == Shape{} ? x : reshape(x, {}); }

Term reshaped(Term x, Term shape) { return call(ir::kReshape, {x, shape}); }

Term broadcast_to(Term x, Term shape) { return call(ir::kBroadcastTo, {x, shape}); }

Term positions(Term count) { return call(ir::kRange, {count.index(0), count, count.index(1)}); }

Term from_start(Term ids, Term length) {
  return is_at_least(ids, 0) ? ids : select(ids < 0, ids + cast(length, ids.dtype()), ids);
}

Term sliced(Term x, Term begin, Term end, Term steps) {
  return call(ir::kStridedSlice, {x, begin, end, steps}, ir::no_slice_masks());
}

Term cropped(Term x, Term before, Term after) {
  if (is_at_least(before, 0) && is_at_least(after, 0)) return x;
  const Term end = select(after < 0, after, x.index(INT64_MAX));
  return sliced(x, maximum(-before, x.index(0)), end, x.indices(Dims(rank(x), 1)));
}

Term paddings_of(Term before, Term after) {
  return maximum(concatenate({expand_dims(before, 1), expand_dims(after, 1)}, 1), before.index(0));
}

Term padded(Term x, Term before, Term after, Term value) {
  const Term paddings = paddings_of(before, after);
  return cropped(is_at_least(-paddings, 0) ? x : call(ir::kPad, {x, value, paddings}), before, after);
}

Term transposed(Term x, const Dims& order) {
  require(order.rank() <= kHighestRank && fact(x).shape.value_or(order).size() == order.size(), "the order ",
          order, " does not fit ", nn::shape_text(fact(x).shape.value_or(Shape{})));
  Dims whole = normalize_axes(order, order.rank());
  if (const std::optional<Transposition> inner = find_transposition(x)) {
    for (int64_t& axis : whole) axis = inner->order[axis];
    x = inner->operand;
  }
  return std::ranges::is_sorted(whole) ? x : call(ir::kTranspose, {x, x.indices(whole)});
}

Layout Layout::channels_last(int64_t rank) { return Layout(count_up(0, rank)).with_last(1); }

Layout Layout::of(Term x) {
  const std::optional<Transposition> inner = find_transposition(x);
  return Layout(inner && !fact(x).is_stored ? inverse(inner->order) : count_up(0, rank(x)));
}

// The largest operand stays as it is. Of several, the newest does, so that a sum of residuals follows its
// layers.
std::optional<Layout> Layout::shared_by(const Terms& operands) {
  std::optional<Term> leader;
  std::tuple<int64_t, int64_t, int> best = {0, 0, 0};
  int64_t highest_rank = 0;
  for (const Term operand : operands) {
    if (!fact(operand).shape) return std::nullopt;
    const Shape& shape = known_shape(operand);
    highest_rank = std::max(highest_rank, shape.rank());
    const std::optional<Transposition> inner = find_transposition(operand);
    const ir::Value origin = (inner ? inner->operand : operand).value;
    const ir::Node& producer = operand.builder->graph().producer(origin);
    if (fact(operand).is_stored || producer.is(ir::kConstant) || producer.is(ir::kBroadcastTo)) continue;
    const std::tuple<int64_t, int64_t, int> claim = {
        shape.rank(), shape.rank() - std::ranges::count(shape, 1), origin.node};
    if (claim <= best) continue;
    best = claim;
    leader = operand;
  }
  if (!leader || rank(*leader) < highest_rank || of(*leader).is_plain()) return std::nullopt;
  return of(*leader);
}

Term Layout::enter(Term x) const {
  if (is_plain() || (fact(x).shape && known_shape(x).empty())) return x;
  if (fact(x).shape && rank(x) < order_.rank())
    x = reshaped(x, list_of({x.indices(Dims(order_.rank() - rank(x), 1)), sizes_of(x, 0, rank(x))}));
  return transposed(x, order_);
}

Term Layout::leave(Term y) const { return is_plain() ? y : transposed(y, inverse(order_)); }

int64_t Layout::place(int64_t axis) const {
  return std::ranges::find(order_, normalize_axis(axis, order_.rank())) - order_.begin();
}

Dims Layout::places(Dims axes) const {
  axes = normalize_axes(axes, order_.rank());
  for (int64_t& axis : axes) axis = place(axis);
  return axes;
}

Layout Layout::with_last(int64_t axis) const {
  Dims order = order_;
  std::rotate(order.begin() + place(axis), order.begin() + place(axis) + 1, order.end());
  return Layout(order);
}

Layout Layout::without(const Dims& axes) const {
  const Dims dropped = normalize_axes(axes, order_.rank());
  Dims order;
  for (const int64_t axis : order_) {
    if (std::ranges::count(dropped, axis) > 0) continue;
    order.push_back(axis - std::ranges::count_if(dropped, [&](int64_t other) { return other < axis; }));
  }
  return Layout(order);
}

}  // namespace wootz::formats::onnx::reading

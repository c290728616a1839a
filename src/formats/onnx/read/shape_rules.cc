// Ops that make tensors, read their shapes, or rearrange them whole.

#include "formats/onnx/read/rule.h"
#include "formats/onnx/read/storage.h"
#include "ir/ops/layout.h"
#include "ir/ops/resampling.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"

namespace wootz::formats::onnx::reading {
namespace {

Term tensor_of(const Site& in) {
  const StoredTensor& tensor = in.tensor("value");
  if (is_foreign(tensor.type)) in.foreign_result = tensor.type;
  return in.surroundings.add_tensor(tensor, in.wants(0) ? in.node.outputs[0] : "", false);
}

Term constant(const Site& in) {
  const auto list = [&](const auto& values) {
    return in.draft.literal(Tensor::of({std::ssize(values)}, values));
  };
  if (in.has("value_int")) return scalar(list(Dims{in.integer("value_int")}));
  if (in.has("value_ints")) return list(in.integers("value_ints"));
  if (in.has("value_float"))
    return in.draft.literal(Tensor::filled(DType::kFloat32, {}, in.real("value_float", 0)));
  return in.has("value_floats") ? list(in.reals("value_floats")) : tensor_of(in);
}

Term constant_of_shape(const Site& in) {
  return broadcast_to(in.has("value") ? scalar(tensor_of(in)) : to_float(in[0].index(0)), in[0]);
}

// The type of a result that is `otherwise` unless the node says so.
DType chosen_dtype(const Site& in, DType otherwise) {
  if (!in.has("dtype")) return otherwise;
  const DataType type = in.type("dtype");
  decline_unless(find_dtype(type) && !is_foreign(type), "of ", name_of(type));
  return *find_dtype(type);
}

Term eye_like(const Site& in) {
  const Term rows = expand_dims(positions(length_of(in[0], 0)), 1);
  const Term is_on = equal(positions(length_of(in[0], 1)) - rows, rows.index(in.integer("k", 0)));
  return cast(is_on, chosen_dtype(in, in[0].dtype()));
}

Term range(const Site& in) {
  const Term start = scalar(in[0]), limit = scalar(in[1]), step = scalar(in[2]);
  return call(ir::kRange, {start, select(step > 0, maximum(limit, start), minimum(limit, start)), step});
}

// A node with a seed is refused, since its numbers would not be those of the runtime that it was made for.
Term random_numbers(const Site& in) {
  decline_unless(chosen_dtype(in, DType::kFloat32) == DType::kFloat32, "of integers");
  const Term seed = in.surroundings.next_seed();
  const Term shape = in.has(0) ? shape_of(in[0]) : seed.indices(in.integers("shape"));
  if (in.node.op.starts_with("RandomNormal"))
    return nn::random_normal(seed, shape) * in.real("scale", 1) + in.real("mean", 0);
  return nn::random_uniform(seed, shape) * (in.real("high", 1) - in.real("low", 0)) + in.real("low", 0);
}

Term shape(const Site& in) {
  if (!fact(in[0]).shape && !in.has("start") && !in.has("end")) return shape_of(in[0]);
  const int64_t axes = rank(in[0]);
  const auto place = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + axes : at, 0, axes); };
  return sizes_of(in[0], place(in.integer("start", 0)), place(in.integer("end", axes)));
}

// A zero stands for the input's own size, unless zeros are allowed.
Term new_shape(const Site& in) {
  const Term x = in[0], wanted = to_int64(in[1]);
  const Dims given = fact(wanted).elements ? fact(wanted).elements->indices() : Dims{kUnknown};
  const auto may_be_zero = [](int64_t size) { return size == 0 || size == kUnknown; };
  if (in.flag("allowzero") || std::ranges::none_of(given, may_be_zero)) return wanted;
  const int64_t count = known_count(wanted, "axes");
  require(count <= kHighestRank && rank(wanted) == 1, "its shape is not a list of at most ", kHighestRank,
          " sizes");
  const Term zeros = x.indices(Dims(count, 0));
  const Term own =
      nn::slice(list_of({fact(x).shape ? sizes_of(x, 0, rank(x)) : shape_of(x), zeros}), 0, 0, count, 1);
  // Each size comes from where it is best known.
  Dims places = count_up(0, count);
  for (int64_t i = 0; i < count; ++i) places[i] += count * (given[i] == 0 ? 1 : given[i] == kUnknown ? 2 : 0);
  const Term choices = list_of({wanted, own, select(equal(wanted, zeros), own, wanted)});
  return nn::gather(choices, x.indices(places), 0);
}

// A layout that only reorders leading axes outlasts a reshape that keeps them, such as one that merges the
// directions of a recurrent layer.
Term reshape(const Site& in) {
  const Term x = in[0], shape = new_shape(in);
  if (!fact(x).shape || !fact(in[1]).elements) return reshaped(x, shape);
  const Dims given = fact(in[1]).elements->indices();
  Dims order = Layout::of(x).order();
  while (!order.empty() && order.back() == order.rank() - 1) order.pop_back();
  const auto is_kept = [&](int64_t axis) {
    return axis < given.rank() && (given[axis] == 0 ? !in.flag("allowzero")
                                                    : given[axis] > 0 && given[axis] == known_shape(x)[axis]);
  };
  if (order.empty() || !std::ranges::all_of(order, is_kept)) return reshaped(x, shape);
  order = order + count_up(order.rank(), given.rank());
  return Layout(order).leave(reshaped(Layout::of(x).enter(x), nn::gather(shape, x.indices(order), 0)));
}

Term flatten(const Site& in) {
  const Term x = in[0];
  const int64_t given = in.integer("axis", 1);
  const int64_t axis = given == rank(x) ? given : normalize_axis(given, rank(x));
  const auto count = [&](int64_t first, int64_t last) {
    return reduce(ir::Function::kMultiply, sizes_of(x, first, last), x.index(0));
  };
  return reshaped(x, list_of({count(0, axis), count(axis, rank(x))}));
}

Term squeeze(const Site& in) {
  const Term x = in[0], axes = in.setting("axes", 1).value_or(x.indices({}));
  if (!fact(x).shape || !fact(axes).is_constant() || known_count(axes, "axes") == 0)
    return call(ir::kSqueeze, {x, axes});
  const Dims dropped = known_integers(axes, "axes");
  const Layout layout = Layout::of(x);
  return layout.without(dropped).leave(
      call(ir::kSqueeze, {layout.enter(x), x.indices(layout.places(dropped))}));
}

Term unsqueeze(const Site& in) {
  require(in.has("axes") || in.has(1), "it has no axes");
  const Dims given = known_integers(*in.setting("axes", 1), "axes");
  const Layout layout = Layout::of(in[0]);
  Dims order = layout.order();
  Term x = layout.enter(in[0]);
  Dims axes = normalize_axes(given, order.rank() + given.rank());
  std::ranges::sort(axes);
  for (const int64_t axis : axes) {  // Each goes in after the axis before it.
    const int64_t place = axis == 0 ? 0 : Layout(order).place(axis - 1) + 1;
    for (int64_t& other : order) other += other >= axis ? 1 : 0;
    order.insert(order.begin() + place, axis);
    x = expand_dims(x, place);
  }
  return Layout(order).leave(x);
}

Term transpose(const Site& in) {
  if (in.has("perm")) return transposed(in[0], in.integers("perm"));
  Dims order = count_up(0, rank(in[0]));
  std::ranges::reverse(order);
  return transposed(in[0], order);
}

Term expand(const Site& in) {
  const Term x = in[0];
  const Term own = fact(x).shape ? sizes_of(x, 0, rank(x)) : shape_of(x);
  return broadcast_to(x, call(ir::kBroadcastShapes, {own, to_int64(in[1])}));
}

Term concat(const Site& in) {
  Terms parts = in.all();
  const std::optional<Layout> layout = Layout::shared_by(parts);
  if (!layout) return concatenate(parts, in.integer("axis"));
  for (Term& part : parts) part = transposed(part, layout->order());
  return layout->leave(concatenate(parts, layout->place(in.integer("axis"))));
}

Terms split(const Site& in) {
  constexpr int64_t kMostPieces = 1 << 16;
  const Term x = in[0];
  const int64_t axis = in.integer("axis", 0), count = std::ssize(in.node.outputs);
  require(0 < count && count <= kMostPieces && in.integer("num_outputs", count) == count, "it cannot have ",
          count, " outputs");
  Term sizes = in.setting("split", 1).value_or(x.indices({}));
  if (in.has("num_outputs") && count > 1) {  // The last part may be shorter.
    const Term length = length_of(x, axis), each = quotient(length + x.index(count - 1), x.index(count));
    sizes = list_of({broadcast_to(each, x.indices({count - 1})), length - each * x.index(count - 1)});
  }
  const Layout layout = Layout::of(x);
  Terms parts =
      call_all(ir::kSplit, {layout.enter(x), sizes, x.index(layout.place(axis))}, {{"parts", count}});
  for (Term& part : parts) part = layout.leave(part);
  return parts;
}

Term slice(const Site& in) {
  const std::optional<Term> starts = in.setting("starts", 1), ends = in.setting("ends", 2);
  require(starts && ends, "it has no starts or no ends");
  const std::optional<Term> named = in.setting("axes", 3);
  const int64_t count = named ? 0 : known_count(*starts, "starts");
  require(count <= rank(in[0]), "it has ", count, " starts for ", rank(in[0]), " axes");
  const Dims axes = named ? known_integers(*named, "axes") : count_up(0, count);
  const Term steps = in.setting("steps", 4).value_or(in[0].indices(Dims(axes.size(), 1)));
  // Unlike Python's, a backward slice that starts before the axis has its first element.
  const bool is_plain = is_at_least(steps, 1) || is_at_least(*starts, -1);
  const Term begin = is_plain ? *starts : maximum(*starts, -sizes_of(in[0], axes));
  const Layout layout = Layout::of(in[0]);
  const auto entries = [&](Term values, int64_t otherwise) {
    return spread(values, layout.places(axes), rank(in[0]), otherwise);
  };
  return layout.leave(
      sliced(layout.enter(in[0]), entries(begin, 0), entries(*ends, INT64_MAX), entries(steps, 1)));
}

// Pads with the nearest element, or with those from the other end.
Term repeat_edges(Term x, Term paddings, bool wraps) {
  for (int64_t axis = 0; axis < rank(x); ++axis) {
    const Term pair = nn::gather(paddings, x.index(axis), 0);
    if (is_at_least(-pair, 0)) continue;
    const Term before = nn::gather(pair, x.index(0), 0), after = nn::gather(pair, x.index(1), 0);
    const Term length = length_of(x, axis);
    const Term places = positions(before + length + after) - before;
    x = nn::gather(x, wraps ? modulo(places, length) : clamp(places, x.index(0), length - 1), axis);
  }
  return x;
}

Term pad(const Site& in) {
  enum Mode { kConstant, kReflect, kEdge, kWrap };
  const int mode = in.choice("mode", {"constant", "reflect", "edge", "wrap"});
  require(in.has("pads") || in.has(1), "it has no pads");
  const Term pads = *in.setting("pads", 1);
  const Layout layout = Layout::of(in[0]);
  const Term x = layout.enter(in[0]);
  const Dims places = layout.places(in.has(3) ? known_integers(in[3], "axes") : count_up(0, rank(x)));
  const Term before = spread(nn::slice(pads, 0, 0, places.rank(), 1), places, rank(x), 0);
  const Term after = spread(nn::slice(pads, 0, places.rank(), INT64_MAX, 1), places, rank(x), 0);
  if (mode == kConstant) {
    const Term value =
        in.has(2) ? scalar(in[2]) : cast(to_float(x.index(0)).like(in.real("value", 0)), x.dtype());
    return layout.leave(padded(x, before, after, value));
  }
  const Term rest = cropped(x, before, after), paddings = paddings_of(before, after);
  return layout.leave(mode == kReflect ? call(ir::kMirrorPad, {rest, paddings}, {{"repeats_edge", false}})
                                       : repeat_edges(rest, paddings, mode == kWrap));
}

// Both directions split the axes of channels-last images, reorder them, and merge them again.
Term move_blocks(const Site& in, bool to_space) {
  require(rank(in[0]) == 4, "its input has ", rank(in[0]), " axes, not 4");
  const int64_t side = in.integer("blocksize");
  require(0 < side && side <= INT32_MAX, "its blocksize is ", side);
  const bool is_depth_first = in.choice("mode", {"DCR", "CRD"}) == 1;
  const Layout layout = Layout::channels_last(4);
  const Term x = layout.enter(in[0]), block = x.index(side);
  const Term batch = length_of(x, 0), height = length_of(x, 1), width = length_of(x, 2),
             depth = length_of(x, 3);
  if (to_space) {
    const Term channels = quotient(depth, block * block);
    const Term pixel =
        list_of(is_depth_first ? Terms{channels, block, block} : Terms{block, block, channels});
    const Term y = transposed(reshaped(x, list_of({batch, height, width, pixel})),
                              is_depth_first ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 1, 3, 2, 4, 5});
    return layout.leave(reshaped(y, list_of({batch, height * block, width * block, channels})));
  }
  const Term rows = quotient(height, block), columns = quotient(width, block);
  const Term y = transposed(reshaped(x, list_of({batch, rows, block, columns, block, depth})),
                            is_depth_first ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 1, 3, 2, 4, 5});
  return layout.leave(reshaped(y, list_of({batch, rows, columns, depth * block * block})));
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.add(0, {
                   {"Constant", "value value_float value_floats value_int value_ints", by<constant>},
                   {"ConstantOfShape", "value", by<constant_of_shape>},
                   {"EyeLike", "dtype k", by<eye_like>},
                   {"Range", "stash_type", by<range>},
                   {"RandomNormal", "dtype mean scale shape", by<random_numbers>},
                   {"RandomNormalLike", "dtype mean scale", by<random_numbers>},
                   {"RandomUniform", "dtype high low shape", by<random_numbers>},
                   {"RandomUniformLike", "dtype high low", by<random_numbers>},
               });
  rules.add(kOnAnyType, {
                            {"Shape", "start end", by<shape>},
                            {"Size", "", [](Term x) { return count_of(x); }},
                        });
  rules.add(kMoving | kOnSequences, {{"Identity", "", [](Term x) { return x; }}});
  rules.add(kMoving,
            {
                {"Concat", "axis", by<concat>},
                {"DepthToSpace", "blocksize mode", [](const Site& in) { return move_blocks(in, true); }},
                {"Expand", "", by<expand>},
                {"Flatten", "axis", by<flatten>},
                {"Pad", "mode pads value", by<pad>},
                {"Reshape", "allowzero", by<reshape>},
                {"Slice", "axes ends starts", by<slice>},
                {"SpaceToDepth", "blocksize mode", [](const Site& in) { return move_blocks(in, false); }},
                {"Split", "axis num_outputs split", split},
                {"Squeeze", "axes", by<squeeze>},
                {"Tile", "",
                 [](Term x, Term multiples) {
                   return call(ir::kTile, {x, multiples});
                 }},
                {"Transpose", "perm", by<transpose>},
                {"Unsqueeze", "axes", by<unsqueeze>},
            });
}

}  // namespace wootz::formats::onnx::reading

// Reductions, and what is made of them: softmax and the norms.

#include <cmath>

#include "formats/onnx/read/rule.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/reduction.h"
#include "ir/ops/sequence.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;

Term root(Term x) { return compute(kSqrt, x); }

// A reduction's axes, in the layout of its operand.
struct Over {
  Term operator()(ir::Function function, Term x) const { return reduce(function, x, axes, keeps_axes); }

  Term axes;
  bool keeps_axes;
};

Term sum(Term x, const Over& over) { return over(kAdd, x); }
Term product(Term x, const Over& over) { return over(kMultiply, x); }
Term largest(Term x, const Over& over) { return over(x.dtype() == DType::kBool ? kOr : kMaximum, x); }
Term smallest(Term x, const Over& over) { return over(x.dtype() == DType::kBool ? kAnd : kMinimum, x); }
Term mean(Term x, const Over& over) { return nn::mean(x, over.axes, over.keeps_axes); }
Term sum_of_sizes(Term x, const Over& over) { return sum(compute(kAbs, x), over); }
Term sum_of_squares(Term x, const Over& over) { return sum(square(x), over); }
Term length(Term x, const Over& over) { return root(sum_of_squares(x, over)); }
Term log_sum(Term x, const Over& over) { return compute(kLog, sum(x, over)); }

// Where the largest of `x` is 0. Its 1 stays out of the sum, which would round the small terms away.
Term log_sum_exp_from_peak(Term x, const Over& over) {
  const Term is_peak = equal(x, x.like(0));
  return compute(
      kLog1p, sum(select(is_peak, x.like(0), compute(kExp, x)), over) + (sum(to_float(is_peak), over) - 1));
}

Term log_sum_exp(Term x, const Over& over) {
  const auto finite = [](Term peak) { return select(compute(kAbs, peak) < kInfinity, peak, peak.like(0)); };
  return log_sum_exp_from_peak(x - finite(largest(x, {over.axes, true})), over) + finite(largest(x, over));
}

// Exporters and ONNX's own functions write ReduceLogSumExp out, in a form that loses its small results.
Term logarithm(Term x) {
  const ir::Graph& graph = x.builder->graph();
  const auto does = [](const ir::Node& node, const ir::Op& op, ir::Function function) {
    return node.is(op) && node.attributes.get<ir::Function>("function") == function;
  };
  const ir::Node& total = graph.producer(x.value);
  if (!does(total, ir::kReduce, kAdd) || !does(graph.producer(total.operands[0]), ir::kApply, kExp))
    return compute(kLog, x);
  return log_sum_exp({x.builder, graph.producer(total.operands[0]).operands[0]},
                     {{x.builder, total.operands[1]}, total.attributes.get<bool>("keep_dims")});
}

template <Term (*kFormula)(Term, const Over&)>
Terms reduction(const Site& in) {
  const Term x = in[0];
  const bool keeps_axes = in.flag("keepdims", true);
  Term axes = in.setting("axes", 1).value_or(x.indices({}));
  if (known_count(axes, "axes") == 0)
    axes = x.indices(in.flag("noop_with_empty_axes") ? Dims{} : count_up(0, rank(x)));
  if (!fact(x).shape || !fact(axes).is_constant()) return kFormula(x, {axes, keeps_axes});
  const Dims named = known_integers(axes, "axes");
  const Layout layout = Layout::of(x);
  const Term y = kFormula(layout.enter(x), {x.indices(layout.places(named)), keeps_axes});
  return (keeps_axes ? layout : layout.without(named)).leave(y);
}

template <ir::Function kFunction>
Terms running_total(const Site& in) {
  return call(
      ir::kScan, {in[0], in[1]},
      {{"function", kFunction}, {"exclusive", in.flag("exclusive")}, {"reverse", in.flag("reverse")}});
}

// `formula` takes x and those axes in the layout that x is in.
Term in_own_layout(Term x, const Dims& axes, FunctionRef<Term(Term, Term)> formula) {
  const Layout layout = Layout::of(x);
  return layout.leave(formula(layout.enter(x), x.indices(layout.places(axes))));
}

// The same for a formula that also takes the node's inputs from 1 on, which have a number for each channel.
Term by_channel(const Site& in, FunctionRef<Term(Term, const Layout&, const Terms&)> formula) {
  const int64_t axes = rank(in[0]);
  const Layout layout = Layout::of(in[0]);
  const int64_t axes_after = axes > 1 ? axes - 1 - layout.place(1) : 0;
  Terms vectors;
  for (int i = 1; i < in.size(); ++i)
    vectors.push_back(axes_after == 0 ? in[i] : reshape(in[i], Dims{-1} + Dims(axes_after, 1)));
  return layout.leave(formula(layout.enter(in[0]), layout, vectors));
}

double epsilon_of(const Site& in) { return in.real("epsilon", 1e-5); }

Term batch_norm(const Site& in) {
  decline_unless(!in.flag("training_mode") && !in.wants(1), "in training mode");
  decline_unless(in.flag("spatial", true), "with statistics for each pixel");
  require(in.size() == 5, "it takes 5 inputs, not ", in.size());
  return by_channel(in, [&](Term x, const Layout&, const Terms& given) {
    return nn::normalized(x, {given[2], given[3]}, given[0], given[1], epsilon_of(in));
  });
}

Term instance_norm(const Site& in) {
  require(in.size() == 3, "it takes 3 inputs, not ", in.size());
  return by_channel(in, [&](Term x, const Layout& layout, const Terms& given) {
    const Term pixels = x.indices(layout.places(count_up(2, rank(x))));
    return nn::normalized(x, nn::moments(x, pixels, true), given[0], given[1], epsilon_of(in));
  });
}

Term group_norm(const Site& in) {
  const int64_t groups = in.integer("num_groups"), axes = rank(in[0]);
  require(groups > 0, "it has ", groups, " groups");
  const Layout layout = Layout::channels_last(axes);
  const Term x = layout.enter(in[0]), channels = length_of(x, -1);
  const auto spread_out = [&](Term given) {  // Until opset 21, it has a number for each group.
    if (in.opset >= 21) return given;
    return nn::gather(given, quotient(positions(channels) * x.index(groups), channels), 0);
  };
  const Term pixels = reduce(kMultiply, sizes_of(x, 1, axes - 1), x.index(0));
  const Term rows = reshaped(x, list_of({length_of(x, 0), pixels, channels}));
  const Term y = nn::normalized(rows, nn::group_moments(rows, groups), spread_out(in[1]), spread_out(in[2]),
                                epsilon_of(in));
  return layout.leave(reshaped(y, sizes_of(x, 0, axes)));
}

// The layout in which the axes from the node's "axis" on are the last, and those axes.
std::pair<Layout, Term> trailing_axes(const Site& in) {
  const Dims axes = count_up(normalize_axis(in.integer("axis", -1), rank(in[0])), rank(in[0]));
  Layout layout = Layout::of(in[0]);
  for (const int64_t axis : axes) layout = layout.with_last(axis);
  return {layout, in[0].indices(axes)};
}

Terms layer_norm(const Site& in) {
  const auto [layout, axes] = trailing_axes(in);
  const Term x = layout.enter(in[0]);
  const nn::Moments moments = nn::moments(x, axes, true);
  const Term factor = 1 / root(moments.variance + epsilon_of(in));
  const Term scaled = (x - moments.mean) * factor * layout.enter(in[1]);
  return {layout.leave(in.has(2) ? scaled + layout.enter(in[2]) : scaled), layout.leave(moments.mean),
          layout.leave(factor)};
}

Term rms_norm(const Site& in) {
  const auto [layout, axes] = trailing_axes(in);
  const Term x = layout.enter(in[0]);
  return layout.leave(x * (1 / root(nn::mean(square(x), axes, true) + epsilon_of(in))) * layout.enter(in[1]));
}

Term mean_variance_norm(const Site& in) {
  const Dims given = in.integers("axes", {0, 2, 3});
  return in_own_layout(in[0], given.empty() ? count_up(0, rank(in[0])) : given, [&](Term x, Term axes) {
    const nn::Moments moments = nn::moments(x, axes, true);
    return (x - moments.mean) / (root(moments.variance) + in.real("epsilon", 1e-9));
  });
}

Term length_norm(const Site& in) {
  const int64_t order = in.integer("p", 2);
  require(order == 1 || order == 2, "its p is ", order);
  return in_own_layout(in[0], {in.integer("axis", -1)}, [&](Term x, Term axes) {
    const Term norm = (order == 1 ? sum_of_sizes : length)(x, {axes, true});
    return zero_with(norm, x / norm);
  });
}

template <Term (*kFormula)(Term, const Over&)>
Terms global_pool(const Site& in) {
  return in_own_layout(in[0], count_up(2, rank(in[0])), [](Term x, Term axes) {
    return kFormula(x, {axes, true});
  });
}

Term global_length_pool(const Site& in) {
  const auto order = static_cast<double>(in.integer("p", 2));
  return in_own_layout(in[0], count_up(2, rank(in[0])), [&](Term x, Term axes) {
    return compute(kPow,
                   {sum(compute(kPow, {compute(kAbs, x), x.like(order)}), {axes, true}), x.like(1 / order)});
  });
}

Term softmax(Term x) { return nn::softmax(x); }

Term log_softmax(Term x) {
  const Over classes = {x.index(-1), true};
  const Term shifted = x - largest(x, classes);
  return shifted - log_sum_exp_from_peak(shifted, classes);
}

}  // namespace

Term along_classes(const Site& site, Term (*function)(Term)) {
  const Term x = site[0];
  const int64_t axis = normalize_axis(site.integer("axis", site.opset < 13 ? 1 : -1), rank(x));
  if (site.opset < 13 && axis < rank(x) - 1) {  // All the later axes are classes too.
    const Term classes = reduce(kMultiply, sizes_of(x, axis, rank(x)), x.index(0));
    return reshaped(function(reshaped(x, list_of({sizes_of(x, 0, axis), classes}))), sizes_of(x, 0, rank(x)));
  }
  const Layout layout = Layout::of(x).with_last(axis);
  return layout.leave(function(layout.enter(x)));
}

void add_reduction_rules(Rules& rules) {
  constexpr std::string_view kOfReductions = "axes keepdims noop_with_empty_axes";
  rules.add(0, {
                   {"CumProd", "exclusive reverse", running_total<kMultiply>},
                   {"CumSum", "exclusive reverse", running_total<kAdd>},
                   {"ReduceL1", kOfReductions, reduction<sum_of_sizes>},
                   {"ReduceMax", kOfReductions, reduction<largest>},
                   {"ReduceMin", kOfReductions, reduction<smallest>},
                   {"ReduceProd", kOfReductions, reduction<product>},
                   {"ReduceSum", kOfReductions, reduction<sum>},
                   {"ReduceSumSquare", kOfReductions, reduction<sum_of_squares>},
               });
  rules.add(kElementwise | kOnFloats, {{"Log", "", [](Term x) { return logarithm(x); }}});
  rules.add(kOnFloats,
            {
                {"ReduceL2", kOfReductions, reduction<length>},
                {"ReduceLogSum", kOfReductions, reduction<log_sum>},
                {"ReduceLogSumExp", kOfReductions, reduction<log_sum_exp>},
                {"ReduceMean", kOfReductions, reduction<mean>},
                {"GlobalAveragePool", "", global_pool<mean>},
                {"GlobalLpPool", "p", by<global_length_pool>},
                {"GlobalMaxPool", "", global_pool<largest>},

                {"LogSoftmax", "axis", [](const Site& in) { return along_classes(in, log_softmax); }},
                {"Softmax", "axis", [](const Site& in) { return along_classes(in, softmax); }},

                {"BatchNormalization", "epsilon momentum spatial training_mode", by<batch_norm>},
                {"GroupNormalization", "epsilon num_groups stash_type", by<group_norm>},
                {"InstanceNormalization", "epsilon", by<instance_norm>},
                {"LayerNormalization", "axis epsilon stash_type", layer_norm},
                {"LpNormalization", "axis p", by<length_norm>},
                {"MeanVarianceNormalization", "axes epsilon", by<mean_variance_norm>},
                {"RMSNormalization", "axis epsilon stash_type", by<rms_norm>},
            });
}

}  // namespace wootz::formats::onnx::reading

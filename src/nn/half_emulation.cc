#include "nn/half_emulation.h"

#include <set>

#include "ir/ops/control.h"
#include "ir/ops/indexing.h"
#include "ir/splice.h"
#include "nn/float_survey.h"

namespace wootz::nn {
namespace {

using ir::Term;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Those of a loop or a branch, with its regions as `change` makes them; those of any other node as they are.
ir::Attributes with_regions(const ir::Node& node,
                            FunctionRef<ir::Graph(const std::string&, const ir::Graph&)> change) {
  ir::Attributes attributes = node.attributes;
  if (!is_control(node)) return attributes;
  for (const ir::Attributes::Entry& entry : node.attributes.entries()) {
    attributes.set({entry.name, std::make_shared<const ir::Graph>(
                                    change(entry.name, *std::get<ir::Region>(entry.value)))});
  }
  return attributes;
}

// Copies a graph, with the peaks so far as a first input and a first output. That is where a loop has its
// states.
class PeakFinder {
 public:
  explicit PeakFinder(const std::map<std::string, int>& layers) : layers_(layers) {}

  ir::Graph copy(const ir::Graph& graph, const std::vector<bool>& is_weight, bool gives_peaks) && {
    Term peaks = {&builder_, builder_.input({DType::kFloat32})};
    ir::ValueMap<ir::Value> mapped(graph);
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const ir::Value input = mapped[graph.inputs()[i]] = builder_.input({graph.dtype(graph.inputs()[i])});
      if (i < is_weight.size() && is_weight[i]) weights_.insert(input);
    }
    for (int id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph.node(id);
      if (node.is(ir::kInput)) continue;
      builder_.set_source(node.source);
      const ir::Values operands = mapped.at(node.operands);
      const ir::Values results = is_control(node) ? add_control(node, operands, peaks)
                                                  : builder_.add_all(*node.op, operands, node.attributes);
      mapped.set(id, results);
      if (reads_elements(node)) note(node.source, operands);
      note(node.source, results);
    }
    ir::Values outputs = mapped.at(graph.outputs());
    if (gives_peaks) outputs.insert(outputs.begin(), joined_with(peaks).value);
    return std::move(builder_).finish(std::move(outputs));
  }

 private:
  ir::Values add_control(const ir::Node& node, ir::Values operands, Term& peaks) {
    const ir::Attributes attributes =
        with_regions(node, [&](const std::string& name, const ir::Graph& region) {
          return PeakFinder(layers_).copy(region, {}, name != "condition");
        });
    operands.insert(operands.begin(), peaks.value);
    const ir::Values results = builder_.add_all(*node.op, std::move(operands), attributes);
    peaks.value = results[0];
    return {results.begin() + 1, results.end()};
  }

  void note(const std::string& layer, const ir::Values& values) {
    const auto number = layers_.find(layer);
    for (const ir::Value value : values) {
      if (number == layers_.end() || builder_.dtype(value) != DType::kFloat32 || weights_.contains(value) ||
          builder_.graph().producer(value).is(ir::kConstant)) {
        continue;
      }
      const Term peak = peak_of({&builder_, value});
      const auto [entry, is_new] = of_layers_.try_emplace(number->second, peak);
      if (!is_new) entry->second = compute(ir::Function::kMaximum, {entry->second, peak});
    }
  }

  Term peak_of(Term x) {
    const auto [entry, is_new] = of_values_.try_emplace(x.value, x);
    if (is_new) {
      const Term size = compute(ir::Function::kAbs, x);
      const Term finite = select(size < kInfinity, size, x.like(0));
      entry->second = reduce(ir::Function::kMaximum, reshape(finite, {-1}), x.indices({0}), true);
    }
    return entry->second;
  }

  Term joined_with(Term peaks) {
    ir::Terms parts = Term{&builder_, builder_.constant(Tensor::filled(DType::kFloat32, {1}, 0))};
    Dims places(layers_.size(), 0);
    for (const auto& [layer, peak] : of_layers_) {
      places[layer] = std::ssize(parts);
      parts.push_back(peak);
    }
    const Term own = call(ir::kGather, {concatenate(parts, 0), peaks.indices(places), peaks.index(0)},
                          {{"batch_dims", 0}});
    return compute(ir::Function::kMaximum, {peaks, own});
  }

  const std::map<std::string, int>& layers_;
  ir::Builder builder_{ir::Graph::Kind::kGeneric};
  std::set<ir::Value> weights_;
  std::map<ir::Value, Term> of_values_;  // Each is a vector of one.
  std::map<int, Term> of_layers_;
};

}  // namespace

// The engine compiles arithmetic as given, so plain ops can round: Veltkamp's splitting keeps a normal
// number's first 11 bits, and beside 0.75 a float's last place is a denormal half's.
Term rounded_to_half(Term x) {
  const Term size = compute(ir::Function::kAbs, x);
  const Term spread = x * (0x1p13 + 1);
  return select(size < 0x1p-14, (x + 0.75) - 0.75,
                select(size < 65520, spread - (spread - x), x * kInfinity));
}

ir::Graph with_constants(const ir::Graph& graph, FunctionRef<Tensor(const Tensor&)> replace) {
  return ir::transform(
      graph, [&](ir::Builder& builder, int, const ir::Node& node) -> std::optional<ir::Values> {
        if (node.is(ir::kConstant))
          return ir::Values{builder.constant(replace(node.attributes.get<Tensor>("value")))};
        return builder.add_all(*node.op, node.operands,
                               with_regions(node, [&](const std::string&, const ir::Graph& region) {
                                 return with_constants(region, replace);
                               }));
      });
}

ir::Graph with_rounding(const ir::Graph& graph, const ir::Precision& precision,
                        const std::vector<bool>& is_rounded) {
  std::map<ir::Value, ir::Value> halves;  // Of the values of the new graph.
  const auto halve = [&](ir::Builder& builder, ir::Values values) {
    for (ir::Value& value : values) {
      // The new graph's inputs are its first nodes.
      if (builder.dtype(value) != DType::kFloat32 ||
          (value.node < std::ssize(is_rounded) && is_rounded[value.node]))
        continue;
      const auto [entry, is_new] = halves.try_emplace(value);
      if (is_new) entry->second = rounded_to_half(Term{&builder, value}).value;
      value = entry->second;
      halves.emplace(value, value);
    }
    return values;
  };
  return ir::transform(
      graph, [&](ir::Builder& builder, int, const ir::Node& node) -> std::optional<ir::Values> {
        if (node.is(ir::kConstant) || !reads_elements(node)) return std::nullopt;
        const ir::Attributes attributes = with_regions(
            node,
            [&](const std::string&, const ir::Graph& region) { return with_rounding(region, precision); });
        if (!precision.is_half(node.source)) return builder.add_all(*node.op, node.operands, attributes);
        return halve(builder, builder.add_all(*node.op, halve(builder, node.operands), attributes));
      });
}

ir::Graph peaks_of(const ir::Graph& graph, const std::map<std::string, int>& layers,
                   const std::vector<bool>& is_weight) {
  const ir::Graph threaded = PeakFinder(layers).copy(graph, is_weight, true);
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  ir::Values inputs = {builder.constant(Tensor::filled(DType::kFloat32, {std::ssize(layers)}, 0))};
  for (const ir::Value input : graph.inputs()) inputs.push_back(builder.input({graph.dtype(input)}));
  const ir::Value peaks = ir::splice(builder, threaded, inputs)[0];
  return std::move(builder).finish({peaks});
}

}  // namespace wootz::nn

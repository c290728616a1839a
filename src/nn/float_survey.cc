#include "nn/float_survey.h"

#include "ir/ops/control.h"
#include "ir/ops/convolution.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"

namespace wootz::nn {
namespace {

bool holds_floats(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kList; }

bool is_product(const ir::Node& node) {
  return node.is(ir::kMatmul) || node.is(ir::kEinsum) || node.is(ir::kConvolve) ||
         node.is(ir::kConvolveToInput) || node.is(ir::kRecurrent);
}

bool is_sum(const ir::Node& node) {
  return is_product(node) || node.is(ir::kReduce) || node.is(ir::kMean) || node.is(ir::kVariance);
}

bool is_static(const ir::Node& node, int64_t operand) {
  return operand >= std::ssize(node.operands) - node.op->static_operands;
}

// What a node itself asks of a float operand.
Fidelity fidelity_for(const ir::Node& node, int64_t operand) {
  using enum ir::Function;
  if (is_static(node, operand)) return Fidelity::kExactly;
  if (!node.is(ir::kApply)) return Fidelity::kAsAWhole;
  const auto function = node.attributes.get<ir::Function>("function");
  if (function == kBits || (function == kCast && is_index(node.results[0].dtype))) return Fidelity::kExactly;
  const bool magnifies = function == kSqrt || function == kLog || (function == kPow && operand == 0) ||
                         (function == kDivide && operand == 1);
  return magnifies ? Fidelity::kEachNumber : Fidelity::kAsAWhole;
}

// Lays the values of all regions out as one flow, along which demands then go back.
class Surveyor {
 public:
  Surveyor(const Function& function, FloatSurvey& survey) : survey_(survey) {
    std::vector<size_t> inputs;
    for (size_t i = 0; i < function.graph->inputs().size(); ++i) {
      const bool is_weight =
          function.inputs.size() <= i && i < function.inputs.size() + function.weights.size();
      inputs.push_back(is_weight ? add_stored({}) : add({}));
    }
    walk(*function.graph, inputs);
    spread_demands();
  }

 private:
  static constexpr int kNone = -1;

  struct Flow {
    const ir::Node* node = nullptr;  // None for a leaf.
    std::vector<size_t> sources;     // The flows of floats that it follows from.
    int stored = kNone;              // If it is that, here or on its way into a region.
    bool is_steady = false;          // It follows from weights and constants alone.
    Fidelity fidelity = Fidelity::kAsAWhole;
  };

  size_t add(Flow flow) {
    flows_.push_back(std::move(flow));
    return flows_.size() - 1;
  }

  size_t add_stored(Tensor constant) {
    survey_.stored.push_back({std::move(constant)});
    return add({.stored = static_cast<int>(survey_.stored.size()) - 1, .is_steady = true});
  }

  int layer_of(const ir::Node& node) {
    const auto [entry, is_new] = survey_.numbers.try_emplace(node.source, survey_.layers.size());
    if (is_new) survey_.layers.push_back(node.source);
    return entry->second;
  }

  std::vector<size_t> walk(const ir::Graph& graph, const std::vector<size_t>& inputs) {
    ir::ValueMap<size_t> flows(graph);
    for (size_t i = 0; i < inputs.size(); ++i) flows[graph.inputs()[i]] = inputs[i];
    for (int id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph.node(id);
      if (node.is(ir::kInput)) continue;
      if (node.is(ir::kConstant)) {
        const Tensor& value = node.attributes.get<Tensor>("value");
        flows[{id, 0}] = value.dtype() == DType::kFloat32 ? add_stored(value) : add({.is_steady = true});
        continue;
      }
      if (std::ranges::any_of(node.results, holds_floats, &ir::Type::dtype)) layer_of(node);
      const std::vector<size_t> operands = flows.at(node.operands);
      flows.set(id, is_control(node) ? add_control(node, operands) : add_plain(graph, node, operands));
    }
    return flows.at(graph.outputs());
  }

  std::vector<size_t> add_plain(const ir::Graph& graph, const ir::Node& node,
                                const std::vector<size_t>& operands) {
    Flow flow = {.node = &node, .is_steady = true};
    for (int64_t i = 0; i < std::ssize(operands) && reads_elements(node); ++i) {
      const Flow& operand = flows_[operands[i]];
      if (!operand.is_steady && !is_static(node, i)) flow.is_steady = false;
      if (!holds_floats(graph.dtype(node.operands[i]))) continue;
      const int layer = layer_of(node);
      const Fidelity fidelity = fidelity_for(node, i);
      flow.sources.push_back(operands[i]);
      demands_.emplace_back(operands[i], fidelity);
      if (fidelity == Fidelity::kExactly) survey_.exact_layers.insert(layer);
      if (operand.stored != kNone) survey_.stored[operand.stored].readers.insert(layer);
    }
    return std::vector<size_t>(node.results.size(), add(std::move(flow)));
  }

  std::vector<size_t> add_control(const ir::Node& node, const std::vector<size_t>& operands) {
    const bool is_loop = node.is(ir::kLoop);
    std::vector<size_t> inputs = operands;
    std::vector<size_t> results;
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (is_loop) {
        inputs[i] = add({&node, {operands[i]}, flows_[operands[i]].stored});
        results.push_back(inputs[i]);
      } else {
        results.push_back(add({&node}));
      }
    }
    if (is_loop) walk(*node.attributes.get<ir::Region>("condition"), inputs);
    for (const ir::Attributes::Entry& entry : node.attributes.entries()) {
      if (entry.name == "condition") continue;
      const std::vector<size_t> outputs = walk(*std::get<ir::Region>(entry.value), inputs);
      for (size_t i = 0; i < results.size(); ++i) flows_[results[i]].sources.push_back(outputs[i]);
    }
    return results;
  }

  // A product's terms are not whole numbers in their own right, nor a sum's terms variances. And what the
  // inputs do to a value is for samples to show.
  void spread_demands() {
    while (!demands_.empty()) {
      const auto [number, fidelity] = demands_.back();
      demands_.pop_back();
      Flow& flow = flows_[number];
      if (flow.fidelity >= fidelity) continue;
      flow.fidelity = fidelity;
      if (flow.node == nullptr) {
        if (flow.stored != kNone) survey_.stored[flow.stored].fidelity = fidelity;
        continue;
      }
      const bool is_exact = fidelity == Fidelity::kExactly;
      if (is_exact) survey_.exact_layers.insert(layer_of(*flow.node));
      if (is_exact ? is_product(*flow.node) : !flow.is_steady || is_sum(*flow.node)) continue;
      for (const size_t source : flow.sources) demands_.emplace_back(source, fidelity);
    }
  }

  FloatSurvey& survey_;
  std::vector<Flow> flows_;
  std::vector<std::pair<size_t, Fidelity>> demands_;
};

}  // namespace

FloatSurvey::FloatSurvey(const Function& function) { const Surveyor surveyor(function, *this); }

bool reads_elements(const ir::Node& node) { return !node.is(ir::kShapeOf); }

bool is_control(const ir::Node& node) { return node.is(ir::kLoop) || node.is(ir::kBranch); }

}  // namespace wootz::nn

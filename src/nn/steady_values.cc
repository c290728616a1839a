#include "nn/steady_values.h"

#include "base/error.h"
#include "ir/builder.h"

namespace wootz::nn {
namespace {

constexpr int64_t kSmallCount = 64;

bool is_plain(const ir::Node& node) {
  const auto is_list = [](const ir::Type& type) { return type.dtype == DType::kList; };
  const auto is_region = [](const auto& entry) { return std::holds_alternative<ir::Region>(entry.value); };
  return std::ranges::none_of(node.results, is_list) &&
         std::ranges::none_of(node.attributes.entries(), is_region);
}

}  // namespace

SteadyValues::SteadyValues(const Function& function, const std::vector<Shape>& weights)
    : shapes_(*function.graph), is_weighty_(function.graph->size()) {
  const ir::Graph& graph = *function.graph;
  ir::Builder fixed(ir::Graph::Kind::kFixed);
  ir::ValueMap<ir::Value> lowered(graph);
  for (size_t i = 0; i < weights.size(); ++i) {
    const ir::Value weight = graph.inputs()[function.inputs.size() + i];
    lowered[weight] = fixed.input({DType::kFloat32, weights[i]});
    shapes_[weight] = weights[i];
    is_weighty_[weight.node] = true;
  }
  for (int id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph.node(id);
    const auto is_steady = [&](ir::Value operand) { return contains(operand); };
    if (node.is(ir::kInput) || !std::ranges::all_of(node.operands, is_steady) || !is_plain(node)) continue;
    try {
      lowered.set(id, fixed.add_all(*node.op, lowered.at(node.operands), node.attributes));
    } catch (const Error&) {
      continue;  // A run meets the same error, and reports it.
    }
    int64_t most = node.is(ir::kConstant) ? kMaxCount : kSmallCount;
    for (const ir::Value operand : node.operands) {
      most += shape(operand).count();
      if (is_weighty(operand)) is_weighty_[id] = true;
    }
    for (ir::Value result{id, 0}; result.index < std::ssize(node.results); ++result.index) {
      const Shape its = fixed.shape(lowered[result]);
      if (its.count() <= most) shapes_[result] = its;
      if (its.count() > kSmallCount && graph.dtype(result) == DType::kFloat32) is_weighty_[id] = true;
    }
  }
}

}  // namespace wootz::nn

#include <map>

#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/splice.h"
#include "nn/inference.h"
#include "nn/steady_values.h"

namespace wootz::nn {
namespace {

// The steady floats that the rest of the graph reads, but for its leaves.
ir::Values find_derived(const ir::Graph& graph, const SteadyValues& steady) {
  std::vector<bool> is_needed(graph.size());
  ir::ValueMap<bool> is_derived(graph);
  ir::Values derived;
  const auto need = [&](ir::Value value, const ir::Node* reader) {
    const ir::Node& producer = graph.producer(value);
    // A product reads a transposed matrix in place.
    const bool is_free = producer.is(ir::kTranspose) && reader != nullptr && reader->is(ir::kMatmul);
    if (producer.operands.empty() || is_free || !steady.contains(value) || !steady.is_weighty(value) ||
        graph.dtype(value) != DType::kFloat32) {
      is_needed[value.node] = true;
    } else if (!std::exchange(is_derived[value], true)) {
      derived.push_back(value);
    }
  };
  for (const ir::Value output : graph.outputs()) need(output, nullptr);
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (!is_needed[id]) continue;
    for (const ir::Value operand : graph.node(id).operands) need(operand, &graph.node(id));
  }
  return derived;
}

}  // namespace

Stages split_stages(const Function& function, const std::vector<Shape>& weights) {
  const ir::Graph& graph = *function.graph;
  const ir::Values derived = find_derived(graph, SteadyValues(function, weights));
  const std::vector<bool> is_source = ir::ancestors_of(graph, derived);
  Dims sources;
  ir::Values values;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const ir::Value weight = graph.inputs()[function.inputs.size() + i];
    if (!is_source[weight.node]) continue;
    sources.push_back(i);
    values.push_back(weight);
  }
  ir::Values inputs = graph.inputs();
  inputs.insert(inputs.end(), derived.begin(), derived.end());
  return {ir::extract(graph, values, derived), std::move(sources),
          ir::extract(graph, inputs, graph.outputs())};
}

}  // namespace wootz::nn

#include "ir/backend.h"

namespace wootz::ir {

std::vector<Tensor> MemoryPlan::outputs_of(const Graph& graph, Operands inputs, Results filled) const {
  const auto holder = [&](Place place) -> const Tensor& {
    if (place.kind == Place::Kind::kInput) return inputs[place.where];
    if (place.kind == Place::Kind::kResult) return filled[place.where];
    return graph.node(static_cast<int>(place.where)).attributes.get<Tensor>("value");
  };
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs().size());
  for (const Value value : graph.outputs())
    outputs.emplace_back(graph.dtype(value), graph.shape(value), holder(places[value]).buffer());
  return outputs;
}

}  // namespace wootz::ir

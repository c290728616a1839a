#include "vulkan/plan.h"

#include "vulkan/planner.h"

namespace wootz::vulkan {

Plan make_plan(const ir::Graph& graph, const ir::MemoryPlan& memory, const Limits& limits) {
  const auto bytes_of = [&](ir::Value value) { return graph.count(value) * size_of(graph.dtype(value)); };
  Plan plan;
  std::vector<Extent> inputs;
  for (const ir::Value input : graph.inputs())
    inputs.push_back({Extent::Area::kInput, std::ssize(inputs), 0, bytes_of(input)});
  // A result may come back as an input, which starts an area.
  for (const ir::Value result : memory.results) {
    plan.results.push_back({Extent::Area::kResults, 0, plan.result_bytes, bytes_of(result)});
    plan.result_bytes += round_up(bytes_of(result), kAreaAlignment);
  }
  Planner planner(limits, plan);
  planner.walk(graph, &memory, inputs, memory.results, plan.results);
  planner.finish();
  return plan;
}

}  // namespace wootz::vulkan

#include "vulkan/plan.h"

#include "vulkan/planner.h"

namespace wootz::vulkan {

Plan make_plan(const ir::Graph& graph, const ir::MemoryPlan& memory, const Limits& limits,
               const ir::Precision& precision) {
  Plan plan;
  std::vector<Extent> inputs;
  for (const ir::Value input : graph.inputs())
    inputs.push_back({Extent::Area::kInput, std::ssize(inputs), 0, graph.bytes(input)});
  // A result may come back as an input, which starts an area.
  for (const ir::Value result : memory.results) {
    plan.results.push_back({Extent::Area::kResults, 0, plan.result_bytes, graph.bytes(result)});
    plan.result_bytes += round_up(graph.bytes(result), kAreaAlignment);
  }
  Planner planner(limits, precision, plan);
  planner.walk(graph, &memory, inputs, memory.results, plan.results);
  planner.finish();
  return plan;
}

}  // namespace wootz::vulkan

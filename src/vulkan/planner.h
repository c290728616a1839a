#pragma once

#include <map>
#include <span>

#include "base/function_ref.h"
#include "vulkan/agenda.h"

namespace wootz::vulkan {

// Walks a fixed graph and its regions: it gives each value its memory, and each node to its kernel.
class Planner {
 public:
  Planner(const Limits& limits, const ir::Precision& precision, Plan& plan)
      : limits_(limits), precision_(precision), plan_(plan), agenda_(limits, plan.table) {}

  const Limits& limits() const { return limits_; }

  // Leaves the `values` of a graph in `targets`. Without `memory`, no two of its values share their bytes.
  void walk(const ir::Graph& graph, const ir::MemoryPlan* memory, const std::vector<Extent>& inputs,
            const ir::Values& values, const std::vector<Extent>& targets);

  // The memory plan of a region of the node at hand, if the graph has one.
  const ir::MemoryPlan* memory_of(const ir::Graph& region) const {
    return memory_ != nullptr ? &memory_->of(region) : nullptr;
  }

  // Lasts as long as the node at hand.
  Extent scratch(int64_t bytes);
  void with_own_scratch(FunctionRef<void()> work);
  Extent constant(std::span<const std::byte> content);

  // If a node's products take float16 operands, the number by which a shader names its layer.
  std::optional<int64_t> half_layer_of(const ir::Node& node);

  void launch(const Launch& launch);

  // The chains write different elements, and read none that another writes.
  void run(std::vector<Chain> chains);

  int64_t fused_epilogues() const { return fused_epilogues_; }

  void finish() { plan_.dispatches = agenda_.finish(); }

 private:
  std::optional<Extent> take_unshared(int64_t bytes);
  Extent take_from_stack(int64_t bytes);
  Extent constant_of(const Tensor& tensor);
  void gather_inputs(Chain& chain);

  const Limits& limits_;
  const ir::Precision& precision_;
  Plan& plan_;
  Agenda agenda_;
  const ir::MemoryPlan* memory_ = nullptr;
  std::string label_;
  std::map<std::pair<const std::byte*, int64_t>, Extent> constants_;
  int64_t unshared_bytes_ = 0, stack_bytes_ = 0;
  int64_t families_ = 0, fused_epilogues_ = 0;
};

}  // namespace wootz::vulkan

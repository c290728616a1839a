#include "cpu/backend.h"

#include "ir/builder.h"
#include "ir/interpreter.h"

namespace wootz::cpu {
namespace {

class Interpreted final : public ir::Executable {
 public:
  Interpreted(const ir::Graph& graph, ir::Values results) : graph_(graph), results_(std::move(results)) {}

  void run(ir::Operands inputs, ir::Results results, Store&) const override {
    ir::ValueMap<Tensor> tensors(graph_);
    for (size_t i = 0; i < inputs.size(); ++i) tensors[graph_.inputs()[i]] = inputs[i];
    for (int id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_.node(id);
      if (!node.is(ir::kInput)) tensors.set(id, ir::run_reference(node, tensors.at(node.operands)));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(tensors[results_[i]].data(), results[i].bytes(), results[i].data());
    }
  }

  int kernel_count() const override { return graph_.size(); }

 private:
  ir::Graph graph_;
  ir::Values results_;
};

}  // namespace

std::string Backend::description() const { return "the CPU (plain references)"; }

std::unique_ptr<ir::Executable> Backend::compile(const ir::Graph& graph, const ir::MemoryPlan& plan,
                                                 const std::vector<bool>&) const {
  return std::make_unique<Interpreted>(graph, plan.results);
}

}  // namespace wootz::cpu

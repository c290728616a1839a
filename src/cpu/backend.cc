#include "cpu/backend.h"

#include "base/machine.h"
#include "base/text.h"
#include "cpu/schedule.h"
#include "cpu/workspace.h"

namespace wootz::cpu {
namespace {

// A schedule, with a workspace, the threads and the store.
class Executable final : public ir::Executable {
 public:
  Executable(const Backend& backend, const ir::Graph& graph, const ir::MemoryPlan& plan,
             const std::vector<bool>& weights)
      : backend_(backend), schedule_(graph, plan, {backend.routines(), backend.threads(), weights}) {
    workspace_.add_bytes(schedule_.bytes());
    pointers_ = workspace_.add_bytes(
        static_cast<int64_t>((graph.inputs().size() + plan.results.size()) * sizeof(void*)));
    for (const Kernel::Preparation& preparation : schedule_.preparations())
      sources_.emplace_back(preparation.operands.begin(), preparation.operands.end());
  }

  void run(ir::Operands inputs, ir::Results results, Store& store) const override {
    const FlushDenormals flush;
    const Workspaces::Loan workspace(*workspaces_, workspace_.bytes());
    const Team team(backend_.pool());
    auto** pointers = reinterpret_cast<void**>(workspace.data() + pointers_);
    const auto address = [](const Tensor& tensor) { return tensor.data(); };
    std::ranges::transform(results, std::ranges::transform(inputs, pointers, address).out, address);
    Buffer stored;
    schedule_.run({pointers, pointers + inputs.size(), workspace.data(), team},
                  [&](size_t number, FunctionRef<void(std::byte*)> make) -> const std::byte* {
                    const Kernel::Preparation& preparation = schedule_.preparations()[number];
                    stored = store.find(preparation.form, inputs, sources_[number], preparation.bytes, make);
                    return stored.get();
                  });
  }

  int kernel_count() const override { return schedule_.kernel_count(); }

 private:
  Backend backend_;
  Schedule schedule_;
  std::vector<Dims> sources_;  // The inputs of each preparation.
  std::shared_ptr<Workspaces> workspaces_ = Workspaces::shared();
  Layout workspace_;  // The schedule's memory comes first.
  int64_t pointers_ = 0;
};

}  // namespace

std::string Backend::description() const {
  return text("the CPU (", routines_.name, ", ", threads(), threads() == 1 ? " thread)" : " threads)");
}

std::unique_ptr<ir::Executable> Backend::compile(const ir::Graph& graph, const ir::MemoryPlan& plan,
                                                 const std::vector<bool>& weights) const {
  return std::make_unique<Executable>(*this, graph, plan, weights);
}

}  // namespace wootz::cpu

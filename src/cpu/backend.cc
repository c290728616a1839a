#include "cpu/backend.h"

#include "base/error.h"
#include "base/machine.h"
#include "cpu/kernel.h"
#include "cpu/profile.h"
#include "cpu/workspace.h"

namespace wootz::cpu {
namespace {

// A list of kernels, run one after another.
class Schedule final : public ir::Executable {
 public:
  Schedule(const Backend& backend, const ir::Graph& graph, const ir::MemoryPlan& plan,
           const std::vector<bool>& weights)
      : backend_(backend), constants_(graph.size()) {
    const ir::ValueMap<int> uses = ir::count_uses(graph);
    for (int id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph.node(id);
      if (node.is(ir::kConstant)) constants_[id] = node.attributes.get<Tensor>("value").buffer();
      const bool is_empty = std::ranges::all_of(
          node.results, [](const ir::Type& type) { return type.shape.value().count() == 0; });
      if (is_empty || node.is(ir::kConstant) || node.is(ir::kInput) || node.is(ir::kAlias)) continue;
      Site site{graph, node, backend.routines(), backend.pool().size(), {}};
      Step step{.places = plan.places.at(node.operands),
                .operand_count = node.operands.size(),
                .label = node.label()};
      for (ir::Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
        site.wanted.push_back(uses[value] > 0);
        step.places.push_back(plan.places[value]);
      }
      step.kernel = make_kernel(site);
      step.timer = profile::timer_for(graph, node);
      find_stored_form(site, weights, step);
      steps_.push_back(std::move(step));
    }

    size_t most_places = 0;
    int64_t most_bytes = 0;
    for (const Step& step : steps_) {
      most_places = std::max(most_places, step.places.size());
      most_bytes = std::max(most_bytes, step.kernel->scratch_bytes() + step.kernel->preparation().bytes);
    }
    workspace_.add_bytes(plan.arena_bytes);
    pointers_ = workspace_.add_bytes(static_cast<int64_t>(most_places * sizeof(void*)));
    scratch_ = workspace_.add_bytes(most_bytes);
  }

  void run(ir::Operands inputs, ir::Results results, Store& store) const override {
    const FlushDenormals flush;
    const Workspaces::Loan workspace(*workspaces_, workspace_.bytes());
    const Team team(backend_.pool());
    auto** pointers = reinterpret_cast<void**>(workspace.data() + pointers_);
    const auto address = [&](ir::Place place) {
      switch (place.kind) {
        case ir::Place::Kind::kInput: return inputs[place.where].data();
        case ir::Place::Kind::kResult: return results[place.where].data();
        case ir::Place::Kind::kConstant: return constants_[place.where].get();
        case ir::Place::Kind::kArena: break;
      }
      return workspace.data() + place.where;
    };
    for (const Step& step : steps_) {
      std::ranges::transform(step.places, pointers, address);
      try {
        const profile::Lap lap(step.timer);
        run_step(step, {pointers, pointers + step.operand_count, workspace.data() + scratch_, nullptr, team},
                 inputs, store);
      } catch (const Error& error) {
        throw error.within(step.label);
      }
    }
  }

  int kernel_count() const override { return static_cast<int>(steps_.size()); }

 private:
  struct Step {
    std::vector<ir::Place> places;  // The operands', then the results'.
    size_t operand_count;
    std::string label;
    std::unique_ptr<Kernel> kernel;
    profile::Timer* timer = nullptr;
    std::string store_key;  // Empty unless the kernel prepares something from weights alone.
    Dims store_inputs;
  };

  static void find_stored_form(const Site& site, const std::vector<bool>& weights, Step& step) {
    std::string key = step.kernel->preparation().form;
    for (const int operand : step.kernel->preparation().operands) {
      key += text(' ', site.shape(operand));
      if (site.shape(operand).count() == 0) continue;
      const ir::Place place = step.places[operand];
      if (place.kind != ir::Place::Kind::kInput || !weights[place.where]) return;
      key += text('@', place.where);
      step.store_inputs.push_back(place.where);
    }
    step.store_key = key;
  }

  static void run_step(const Step& step, Invocation call, ir::Operands inputs, Store& store) {
    const Kernel& kernel = *step.kernel;
    const auto prepare = [&](std::byte* target) { kernel.prepare(call, target); };
    Buffer stored;
    if (!step.store_key.empty())
      stored = store.find(step.store_key, inputs, step.store_inputs, kernel.preparation().bytes, prepare);
    if (!stored) prepare(call.scratch + kernel.scratch_bytes());
    call.prepared = stored ? stored.get() : call.scratch + kernel.scratch_bytes();
    kernel.run(call);
  }

  Backend backend_;
  std::vector<Buffer> constants_;  // By node.
  std::vector<Step> steps_;
  std::shared_ptr<Workspaces> workspaces_ = Workspaces::shared();
  Layout workspace_;  // The arena comes first.
  int64_t pointers_ = 0, scratch_ = 0;
};

}  // namespace

std::string Backend::description() const {
  const int threads = pool().size();
  return text("the CPU (", routines_.name, ", ", threads, threads == 1 ? " thread)" : " threads)");
}

std::unique_ptr<ir::Executable> Backend::compile(const ir::Graph& graph, const ir::MemoryPlan& plan,
                                                 const std::vector<bool>& weights) const {
  return std::make_unique<Schedule>(*this, graph, plan, weights);
}

}  // namespace wootz::cpu

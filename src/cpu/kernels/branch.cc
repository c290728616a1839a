#include <array>

#include "cpu/kernels/control.h"
#include "cpu/schedule.h"

namespace wootz::cpu {
namespace {

class Branch final : public Kernel {
 public:
  Branch(const Site& site, const ir::MemoryPlan& plan)
      : predicate_(static_cast<int>(site.node.operands.size()) - 1),
        ways_{Way(site, plan, "else"), Way(site, plan, "then")} {
    scratch_.add_bytes(std::max(ways_[0].schedule.bytes(), ways_[1].schedule.bytes()));
    pointers_ = scratch_.add_bytes(static_cast<int64_t>(site.node.results.size() * sizeof(void*)));
    for (const ir::Type& type : site.node.results)
      bytes_.push_back(type.shape.value().count() * size_of(type.dtype));
  }

  void run(const Invocation& call) const override {
    const Way& way = ways_[*call.operand<bool>(predicate_) ? 1 : 0];
    void** results = call.scratch_at<void*>(pointers_);
    for (size_t i = 0; i < way.outputs.size(); ++i) {
      if (way.outputs[i].kind == ir::Place::Kind::kResult) results[way.outputs[i].where] = call.results[i];
    }
    const Schedule::Frame frame{call.operands, results, call.scratch, call.team};
    way.schedule.run(frame,
                     [](size_t, FunctionRef<void(std::byte*)>) -> const std::byte* { return nullptr; });
    for (size_t i = 0; i < way.outputs.size(); ++i) {
      const auto* output = static_cast<const std::byte*>(way.schedule.address(frame, way.outputs[i]));
      if (output != call.results[i]) std::copy_n(output, bytes_[i], static_cast<std::byte*>(call.results[i]));
    }
  }

 private:
  struct Way {
    Way(const Site& site, const ir::MemoryPlan& plan, const char* name)
        : Way(site, *site.node.attributes.get<ir::Region>(name), plan) {}
    Way(const Site& site, const ir::Graph& graph, const ir::MemoryPlan& plan)
        : schedule(graph, plan.of(graph),
                   {site.routines, site.threads, std::vector(graph.inputs().size(), false)}),
          outputs(plan.of(graph).places.at(graph.outputs())) {}

    Schedule schedule;
    std::vector<ir::Place> outputs;
  };

  int predicate_;
  std::array<Way, 2> ways_;
  Dims bytes_;  // Of each result.
  int64_t pointers_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_branch(const Site& site, const ir::MemoryPlan& plan) {
  return std::make_unique<Branch>(site, plan);
}

}  // namespace wootz::cpu

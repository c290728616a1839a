#include "cpu/schedule.h"

#include "base/error.h"
#include "base/sanitizers.h"
#include "cpu/kernels/control.h"
#include "ir/ops/control.h"

namespace wootz::cpu {
namespace {

bool is_steady(ir::Place place, const std::vector<bool>& steady) {
  return place.kind == ir::Place::Kind::kInput && steady[place.where];
}

std::unique_ptr<Kernel> choose_kernel(const Site& site, const ir::MemoryPlan& plan,
                                      const Schedule::Settings& settings) {
  if (site.node.is(ir::kScanLoop)) return make_scan_loop(site, plan);
  if (site.node.is(ir::kBranch)) return make_branch(site, plan);
  if (settings.repeats && suits_packed_product(site) &&
      is_steady(plan.places[site.node.operands[1]], settings.steady))
    return make_packed_product(site);
  return make_kernel(site);
}

// The bytes of the arena that hold a node's operands and results.
std::vector<Range> arena_ranges(const ir::Graph& graph, const ir::MemoryPlan& plan, int id) {
  ir::Values values = graph.node(id).operands;
  for (int i = 0; i < std::ssize(graph.node(id).results); ++i) values.push_back({id, i});
  std::vector<Range> ranges;
  for (const ir::Value value : values) {
    if (const ir::Place place = plan.places[value]; place.kind == ir::Place::Kind::kArena)
      ranges.push_back({place.where, place.where + graph.bytes(value)});
  }
  return ranges;
}

// While it lives, a run's memory is poisoned but for what the current step may touch.
class Fence {
 public:
  Fence(std::byte* memory, int64_t bytes) : memory_(memory), bytes_(bytes) { poison(memory_, bytes_); }
  ~Fence() { unpoison(memory_, bytes_); }
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;

  void move_to(std::span<const Range> reach) {
    for (const Range range : std::exchange(open_, reach)) poison(memory_ + range.first, range.size());
    for (const Range range : open_) unpoison(memory_ + range.first, range.size());
  }

 private:
  std::byte* memory_;
  int64_t bytes_;
  std::span<const Range> open_;
};

}  // namespace

Schedule::Schedule(const ir::Graph& graph, const ir::MemoryPlan& plan, const Settings& settings)
    : constants_(graph.size()) {
  const ir::ValueMap<int> uses = ir::count_uses(graph);
  for (int id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph.node(id);
    if (node.is(ir::kConstant)) constants_[id] = node.attributes.get<Tensor>("value").buffer();
    const bool is_empty = std::ranges::all_of(
        node.results, [](const ir::Type& type) { return type.shape.value().count() == 0; });
    if (is_empty || node.is(ir::kConstant) || node.is(ir::kInput) || node.is(ir::kAlias)) continue;
    Site site{graph, node, settings.routines, settings.threads, {}};
    Step step{.places = plan.places.at(node.operands),
              .operand_count = node.operands.size(),
              .label = node.label()};
    for (ir::Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
      site.wanted.push_back(uses[value] > 0);
      step.places.push_back(plan.places[value]);
    }
    step.kernel = choose_kernel(site, plan, settings);
    step.timer = profile::timer_for(graph, node, settings.repeats);
    if (!settings.repeats || !step.kernel->preparation().is_optional)
      find_preparation(site, settings.steady, step);
    if (kHasAddressSanitizer) step.reach = arena_ranges(graph, plan, id);
    steps_.push_back(std::move(step));
  }

  size_t most_places = 0;
  for (const Step& step : steps_) most_places = std::max(most_places, step.places.size());
  memory_.add_bytes(plan.arena_bytes);
  pointers_ = memory_.add_bytes(static_cast<int64_t>(most_places * sizeof(void*)));
  scratch_ = memory_.bytes();

  int64_t most_bytes = 0;
  for (Step& step : steps_) {
    const bool is_kept =
        (settings.repeats && step.preparation >= 0) || step.kernel->preparation().is_optional;
    const int64_t bytes = step.kernel->scratch_bytes() + (is_kept ? 0 : step.kernel->preparation().bytes);
    most_bytes = std::max(most_bytes, bytes);
    if (kHasAddressSanitizer) step.reach.push_back({pointers_, scratch_ + bytes});
  }
  memory_.add_bytes(most_bytes);
}

void Schedule::find_preparation(const Site& site, const std::vector<bool>& steady, Step& step) {
  const Kernel::Preparation& own = step.kernel->preparation();
  if (own.form.empty()) return;
  Kernel::Preparation shared{{}, own.form, own.bytes};
  for (const int operand : own.operands) {
    shared.form += text(' ', site.shape(operand));
    if (site.shape(operand).count() == 0) continue;
    const ir::Place place = step.places[operand];
    if (!is_steady(place, steady)) return;
    shared.form += text('@', place.where);
    shared.operands.push_back(static_cast<int>(place.where));
  }
  step.preparation = static_cast<int>(preparations_.size());
  preparations_.push_back(std::move(shared));
  preparers_.push_back(steps_.size());
}

Invocation Schedule::invocation_of(const Step& step, const Frame& frame) const {
  auto** pointers = reinterpret_cast<void**>(frame.memory + pointers_);
  std::ranges::transform(step.places, pointers, [&](ir::Place place) { return address(frame, place); });
  return {pointers, pointers + step.operand_count, frame.memory + scratch_, nullptr, frame.team};
}

void Schedule::prepare(size_t number, const Frame& frame, std::byte* target) const {
  const Step& step = steps_[preparers_[number]];
  step.kernel->prepare(invocation_of(step, frame), target);
}

void Schedule::run(const Frame& frame, Keeper keeper) const {
  Fence fence(frame.memory, bytes());
  for (const Step& step : steps_) {
    fence.move_to(step.reach);
    const Kernel& kernel = *step.kernel;
    Invocation call = invocation_of(step, frame);
    try {
      const profile::Lap lap(step.timer);
      const auto prepare = [&](std::byte* target) { kernel.prepare(call, target); };
      const std::byte* kept = step.preparation >= 0 ? keeper(step.preparation, prepare) : nullptr;
      call.prepared = kept;
      if (kept == nullptr && !kernel.preparation().form.empty() && !kernel.preparation().is_optional) {
        prepare(call.scratch + kernel.scratch_bytes());
        call.prepared = call.scratch + kernel.scratch_bytes();
      }
      kernel.run(call);
    } catch (const Error& error) {
      throw error.within(step.label);
    }
  }
}

}  // namespace wootz::cpu

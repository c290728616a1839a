#include "vulkan/planner.h"

#include <set>

#include "base/error.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/movement.h"

namespace wootz::vulkan {
namespace {

// Work that reuses memory has to wait for its last user. So small values have places of their own, at the
// start of the workspace, while those last; the rest is a stack.
constexpr int64_t kSmallBytes = 128 << 10;
constexpr int64_t kUnsharedBytes = 4 << 20;

// A chain leaves the other windows to the workspace, the results and the constants.
constexpr size_t kMostInputs = kWindows - 6;

}  // namespace

void Planner::walk(const ir::Graph& graph, const ir::MemoryPlan* memory, const std::vector<Extent>& inputs,
                   const ir::Values& values, const std::vector<Extent>& targets) {
  const ir::MemoryPlan* const outer_memory = std::exchange(memory_, memory);
  const int64_t outer_stack = stack_bytes_;
  const ir::ValueMap<int> uses = ir::count_uses(graph);
  ir::ValueMap<Extent> places(graph);
  for (size_t i = 0; i < values.size(); ++i) places[unaliased(graph, values[i])] = targets[i];
  for (size_t i = 0; i < inputs.size(); ++i) places[graph.inputs()[i]] = inputs[i];

  std::optional<Extent> arena;
  const auto find_place = [&](ir::Value value) {
    const int64_t bytes = graph.bytes(value);
    if (const std::optional<Extent> place = take_unshared(bytes)) return *place;
    if (memory == nullptr) return take_from_stack(bytes);
    if (!arena) arena = take_from_stack(memory->arena_bytes);
    return arena->slice(memory->places[value].where, bytes);
  };
  for (int id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph.node(id);
    if (node.is(ir::kAlias)) places[{id, 0}] = places[node.operands[0]];
    if (node.is(ir::kConstant)) places[{id, 0}] = constant_of(node.attributes.get<Tensor>("value"));
    if (node.is(ir::kAlias) || node.is(ir::kConstant) || node.is(ir::kInput)) continue;
    std::vector<Extent> results;
    std::vector<bool> wanted;
    for (ir::Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
      if (places[value].bytes == 0) places[value] = find_place(value);
      results.push_back(places[value]);
      wanted.push_back(uses[value] > 0);
    }
    if (std::ranges::all_of(results, [](const Extent& result) { return result.bytes == 0; })) continue;
    label_ = node.label();
    const Site site(*this, graph, node, places.at(node.operands), std::move(results), std::move(wanted));
    with_own_scratch([&] { plan_kernel(site); });
  }

  for (size_t i = 0; i < values.size(); ++i) {
    const DType dtype = graph.dtype(values[i]);
    if (places[values[i]] != targets[i])
      run({copying({places[values[i]], dtype}, {targets[i], dtype}, graph.count(values[i]))});
  }
  stack_bytes_ = outer_stack;
  memory_ = outer_memory;
}

std::optional<Extent> Planner::take_unshared(int64_t bytes) {
  if (bytes > kSmallBytes || unshared_bytes_ + bytes > kUnsharedBytes) return std::nullopt;
  const int64_t offset = std::exchange(unshared_bytes_, unshared_bytes_ + round_up(bytes, kAlignment));
  plan_.workspace_bytes = std::max(plan_.workspace_bytes, unshared_bytes_);
  return Extent{.offset = offset, .bytes = bytes};
}

Extent Planner::take_from_stack(int64_t bytes) {
  const int64_t offset =
      kUnsharedBytes + std::exchange(stack_bytes_, stack_bytes_ + round_up(bytes, kAreaAlignment));
  plan_.workspace_bytes = std::max(plan_.workspace_bytes, kUnsharedBytes + stack_bytes_);
  return {.offset = offset, .bytes = bytes};
}

Extent Planner::scratch(int64_t bytes) {
  const std::optional<Extent> unshared = take_unshared(bytes);
  return unshared ? *unshared : take_from_stack(bytes);
}

void Planner::with_own_scratch(FunctionRef<void()> work) {
  const int64_t stack = stack_bytes_;
  work();
  stack_bytes_ = stack;
}

Extent Planner::constant(std::span<const std::byte> content) {
  const Extent extent = {
      .area = Extent::Area::kConstants, .offset = std::ssize(plan_.constants), .bytes = std::ssize(content)};
  plan_.constants.insert(plan_.constants.end(), content.begin(), content.end());
  plan_.constants.resize(round_up(extent.end(), kQuadBytes));
  return extent;
}

// A loop's body is walked many times.
Extent Planner::constant_of(const Tensor& tensor) {
  const auto [entry, is_new] = constants_.try_emplace({tensor.data(), tensor.bytes()});
  if (is_new) entry->second = constant({tensor.data(), static_cast<size_t>(tensor.bytes())});
  return entry->second;
}

std::optional<int64_t> Planner::half_layer_of(const ir::Node& node) {
  if (!limits_.has_halves || !precision_.is_half(node.source)) return std::nullopt;
  std::vector<std::string>& layers = plan_.half_layers;
  if (layers.empty() || layers.back() != node.source) layers.push_back(node.source);
  return std::ssize(layers);
}

void Planner::launch(const Launch& launch) {
  if (launch.groups == 0) return;
  for (const Parameter& parameter : launch.parameters) {
    const auto* output = std::get_if<Output>(&parameter.content());
    if (output != nullptr && output->epilogue != nullptr) ++fused_epilogues_;
  }
  agenda_.add(launch, label_);
}

// Each input takes a window, so a chain that reads very many gets copies of the later ones.
void Planner::gather_inputs(Chain& chain) {
  std::set<int64_t> bound;
  std::map<std::tuple<int64_t, int64_t, int64_t>, Extent> copies;
  for (Step& step : chain.steps) {
    Extent& memory = step.view.memory;
    if (memory.area != Extent::Area::kInput) continue;
    if (bound.size() < kMostInputs) bound.insert(memory.input);
    if (bound.contains(memory.input)) continue;
    const auto [entry, is_new] = copies.try_emplace({memory.input, memory.offset, memory.bytes});
    if (is_new) {
      const DType dtype = step.view.dtype;
      entry->second = scratch(memory.bytes);
      run({copying({memory, dtype}, {entry->second, dtype}, memory.bytes / size_of(dtype))});
    }
    memory = entry->second;
  }
}

void Planner::run(std::vector<Chain> chains) {
  const int64_t family = ++families_;
  for (Chain& chain : chains) {
    const Shape shape = chain.shape;
    if (chain.totals.empty() ? shape.count() == 0 : shape[0] * shape[2] == 0) continue;
    gather_inputs(chain);
    Job job(std::move(chain), limits_);
    // Several chunks leave terms, which a second pass reduces.
    std::vector<Chain> second_pass;
    const Shape terms = {shape[0], job.chunks, shape[2]};
    for (Extent& total : job.chain.totals) {
      if (job.chunks == 1) break;
      const Extent whole = std::exchange(total, scratch(terms.count() * size_of(job.chain.dtype)));
      second_pass.push_back(reducing(job.chain.function, {total, job.chain.dtype}, terms, whole));
    }
    agenda_.add(std::move(job), family, label_);
    if (!second_pass.empty()) run(std::move(second_pass));
  }
}

}  // namespace wootz::vulkan

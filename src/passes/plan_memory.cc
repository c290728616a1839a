#include <map>

#include "base/error.h"
#include "ir/ops/fused.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// Hands out offsets, first fit, so that the low end of the arena is used again and again and stays in cache.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      const auto [offset, size] = *gap;
      if (size < bytes && offset + size < end_) continue;
      gaps_.erase(gap);
      if (size > bytes) gaps_[offset + bytes] = size - bytes;
      return claim(offset, bytes);
    }
    return claim(end_, bytes);
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
      bytes += next->second;
      gaps_.erase(next);
    }
    if (auto previous = gaps_.lower_bound(offset); previous != gaps_.begin()) {
      if (--previous; previous->first + previous->second == offset) {
        previous->second += bytes;
        return;
      }
    }
    gaps_[offset] = bytes;
  }

  int64_t size() const { return end_; }

 private:
  int64_t claim(int64_t offset, int64_t bytes) {
    end_ = std::max(end_, offset + bytes);
    if (end_ > kMaxCount) fail(ErrorCode::kOutOfMemory, "the step needs more than 2^46 bytes");
    return offset;
  }

  std::map<int64_t, int64_t> gaps_;  // Offset to size.
  int64_t end_ = 0;
};

int64_t padded_bytes(const Graph& graph, Value value) {
  return round_up(std::max<int64_t>(graph.bytes(value), 1), kAlignment);
}

// Takes out of `dying` a value whose bytes a chain's result can have. Those are in cache as it is written.
std::optional<Value> take_predecessor(const Graph& graph, Value result, Values& dying) {
  const Node& node = graph.producer(result);
  if (!node.is(kFused)) return std::nullopt;
  const int64_t count = graph.count(result);
  const auto found = std::ranges::find_if(dying, [&](Value value) {
    if (value.node == result.node || graph.count(value) != count) return false;
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      if (unaliased(graph, node.operands[i]) == value && !may_overwrite(node, i, result.index)) return false;
    }
    return true;
  });
  if (found == dying.end()) return std::nullopt;
  const Value value = *found;
  dying.erase(found);
  return value;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph) {
  MemoryPlan plan{ValueMap<Place>(graph), {}, 0};
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    plan.places[graph.inputs()[i]] = {Place::Kind::kInput, static_cast<int64_t>(i)};
  }
  ValueMap<int> last_use(graph);
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).is(kConstant)) plan.places[{id, 0}] = {Place::Kind::kConstant, id};
    for (const auto& [name, region] : control_regions(graph.node(id)))
      plan.regions[region.get()] = std::make_shared<const MemoryPlan>(plan_memory(*region));
    for (const Value operand : graph.node(id).operands) last_use[unaliased(graph, operand)] = id;
  }
  for (const Value output : graph.outputs()) {
    const Value value = unaliased(graph, output);
    if (plan.places[value].kind != Place::Kind::kArena) continue;
    plan.places[value] = {Place::Kind::kResult, std::ssize(plan.results)};
    plan.results.push_back(value);
  }

  Arena arena;
  std::vector<Values> dying(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    for (Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
      if (node.is(kAlias)) {
        plan.places[value] = plan.places[node.operands[0]];
      } else if (plan.places[value].kind == Place::Kind::kArena) {
        const std::optional<Value> predecessor = take_predecessor(graph, value, dying[id]);
        plan.places[value].where =
            predecessor ? plan.places[*predecessor].where : arena.take(padded_bytes(graph, value));
        dying[std::max(id, last_use[value])].push_back(value);
      }
    }
    for (const Value value : dying[id]) arena.give_back(plan.places[value].where, padded_bytes(graph, value));
  }
  plan.arena_bytes = arena.size();
  return plan;
}

}  // namespace wootz::passes

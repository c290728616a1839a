#include <set>

#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph)
      : graph_(graph),
        followers_(graph.size()),
        missing_(graph.size()),
        done_(graph.size()),
        reads_left_(graph),
        mapped_(graph) {
    for (int id = 0; id < graph.size(); ++id) {
      for (const Value operand : graph.node(id).operands) followers_[operand.node].push_back(id);
      missing_[id] = graph.node(id).operands.size();
      for (const Value value : read_by(id)) ++reads_left_[value];
    }
    for (const Value output : graph.outputs()) ++reads_left_[unaliased(graph, output)];
  }

  Graph run() && {
    copy_inputs(builder_, graph_, mapped_);
    for (int id = 0; id < graph_.size(); ++id) {
      if (graph_.node(id).operands.empty()) run_from(id);
    }
    for (int id = 0; id < graph_.size(); ++id) run_from(id);
    return std::move(builder_).finish(mapped_.at(graph_.outputs()));
  }

 private:
  // The values, made by the graph itself, whose elements a node reads.
  std::set<Value> read_by(int id) const {
    std::set<Value> values;
    for (const Value operand : graph_.node(id).operands) {
      const Value value = unaliased(graph_, operand);
      if (!graph_.node(id).is(kAlias) && !graph_.producer(value).operands.empty()) values.insert(value);
    }
    return values;
  }

  bool is_cheap_to_hold(int id) const {
    constexpr int64_t kNegligibleBytes = 4096;
    if (graph_.node(id).is(kAlias)) return true;
    int64_t allowance = kNegligibleBytes;
    // What others still need counts for a little: this node would keep it alive after them.
    for (const Value value : read_by(id))
      allowance += graph_.bytes(value) / (reads_left_[value] == 1 ? 1 : 4);
    for (Value result{id, 0}; result.index < std::ssize(graph_.node(id).results); ++result.index) {
      if (!is_output(result)) allowance -= graph_.bytes(result);
    }
    return allowance >= 0;
  }

  // An output has a buffer of its own from the start.
  bool is_output(Value value) const { return outputs_.contains(value); }

  // Runs a node, and then all that this makes ready and cheap.
  void run_from(int first) {
    for (std::vector<int> stack = {first}; !stack.empty();) {
      const int id = stack.back();
      stack.pop_back();
      if (done_[id]) continue;
      done_[id] = true;
      const Node& node = graph_.node(id);
      if (!node.is(kInput)) mapped_.set(id, copy_node(builder_, node, mapped_.at(node.operands)));
      for (const Value value : read_by(id)) --reads_left_[value];
      for (const int follower : followers_[id]) {
        if (--missing_[follower] == 0 && is_cheap_to_hold(follower)) stack.push_back(follower);
      }
    }
  }

  std::set<Value> find_outputs() const {
    std::set<Value> outputs;
    for (const Value output : graph_.outputs()) outputs.insert(unaliased(graph_, output));
    return outputs;
  }

  const Graph& graph_;
  std::set<Value> outputs_ = find_outputs();
  std::vector<std::vector<int>> followers_;
  std::vector<size_t> missing_;  // Operands that are yet to be made.
  std::vector<bool> done_;
  ValueMap<int> reads_left_;
  Builder builder_{Graph::Kind::kFixed};
  ValueMap<Value> mapped_;
};

}  // namespace

Graph schedule(const Graph& graph) { return Scheduler(graph).run(); }

}  // namespace wootz::passes

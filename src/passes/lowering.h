#pragma once

#include "passes/list_lowering.h"

// What `specialize` is made of.
namespace wootz::passes {

// Adds the nodes of generic graphs to a fixed one.
class Lowerer {
 public:
  // Unless it `rolls`, it writes out the steps of every loop.
  Lowerer(ir::Builder& builder, bool rolls) : builder_(builder), rolls_(rolls) {}

  Symbols lower(const ir::Graph& graph, const Symbols& inputs);
  Symbols lower(const ir::Node& node, const Symbols& operands);

 private:
  Symbols lower_loop(const ir::Node& node, Symbols operands);
  bool holds(const Symbol& predicate);

  ir::Builder& builder_;
  bool rolls_;
};

// Gives the graph's outputs, if `lower(node, operands)` gives each node's results.
template <typename T, typename Lower>
std::vector<T> propagate(const ir::Graph& graph, const std::vector<T>& inputs, const Lower& lower) {
  ir::ValueMap<T> mapped(graph);
  for (size_t i = 0; i < graph.inputs().size(); ++i) mapped[graph.inputs()[i]] = inputs[i];
  for (int id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph.node(id);
    if (!node.is(ir::kInput)) mapped.set(id, lower(node, mapped.at(node.operands)));
  }
  return mapped.at(graph.outputs());
}

// Whether a value may decide shapes, and is known. A region gets a copy of such a value.
bool is_small_and_known(const ir::Builder& builder, ir::Value value);

// A state of a loop that goes up or down in equal steps.
struct Counter {
  int state;
  int64_t first, stride;

  int64_t at(int64_t step) const {
    return static_cast<int64_t>(static_cast<uint64_t>(first) + static_cast<uint64_t>(stride) * step);
  }
};

struct Course {
  std::vector<Counter> counters;
  int64_t steps = 0;
};

// How a kLoop runs. Throws kUnsupported unless its counters decide that.
Course find_course(ir::Builder& builder, const ir::Node& loop, const Symbols& operands);

// Spells a kLoop as a kScanLoop. Throws if its steps are not alike, and leaves only dead nodes then.
Symbols roll(ir::Builder& builder, const ir::Node& loop, const Symbols& operands, const Course& course);

// Gives up on rolling a loop, unless `condition` holds.
void require_regular(bool condition, const char* otherwise);

}  // namespace wootz::passes

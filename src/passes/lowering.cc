#include "passes/lowering.h"

#include "base/error.h"
#include "ir/ops/control.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

Symbols Lowerer::lower(const Graph& graph, const Symbols& inputs) {
  return propagate(graph, inputs,
                   [&](const Node& node, const Symbols& operands) { return lower(node, operands); });
}

Symbols Lowerer::lower(const Node& node, const Symbols& operands) {
  if (node.is(kLoop)) return lower_loop(node, operands);
  if (node.is(kBranch))
    return lower(*node.attributes.get<Region>(holds(operands.back()) ? "then" : "else"), operands);
  if (std::optional<Symbols> results = lower_list_op(builder_, node, operands)) return std::move(*results);
  Values values;
  for (const Symbol& operand : operands) values.push_back(std::get<Value>(operand));
  values = copy_node(builder_, node, std::move(values));
  return {values.begin(), values.end()};
}

// Writing the steps out is right for every loop, and meets each error at the step that has it.
Symbols Lowerer::lower_loop(const Node& node, Symbols operands) {
  constexpr int64_t kAttempts = 2;  // A state that starts as a scalar has its lasting shape after one step.
  for (int64_t step = 0; holds(lower(*node.attributes.get<Region>("condition"), operands)[0]); ++step) {
    try {
      if (rolls_ && step < kAttempts)
        return roll(builder_, node, operands, find_course(builder_, node, operands));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutOfMemory) throw;
    }
    // A step that only hands its states on adds no node, and counts as one.
    if (std::max<int64_t>(builder_.graph().size(), step) > kMaxUnrolledNodes) {
      fail(ErrorCode::kOutOfMemory, node.label(), ": its steps are not alike, and ", step,
           " of them already take more than ", kMaxUnrolledNodes,
           " ops. In a TensorFlow program, WOOTZ=off lifts this limit");
    }
    std::ranges::move(lower(*node.attributes.get<Region>("body"), operands), operands.begin());
  }
  operands.resize(node.results.size());
  return operands;
}

bool Lowerer::holds(const Symbol& predicate) {
  return is_true(builder_.evaluate(std::get<Value>(predicate)));
}

bool is_small_and_known(const Builder& builder, Value value) {
  constexpr int64_t kMaxSmallCount = 64;
  return builder.is_known(value) && builder.dtype(value) != DType::kFloat32 &&
         builder.graph().count(value) <= kMaxSmallCount;
}

void require_regular(bool condition, const char* otherwise) {
  if (!condition) fail(ErrorCode::kUnsupported, otherwise);
}

}  // namespace wootz::passes

#include "ir/interpreter.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// The references are slow, and a large constant costs more to read than a broadcast does.
constexpr int64_t kMaxFoldedCount = 64;

std::optional<Values> fold_node(Builder& builder, const Node& node) {
  if (node.is(kConstant)) return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value operand : node.operands) {
    const Node& producer = builder.graph().producer(operand);
    if (!producer.is(kConstant)) return std::nullopt;
    operands.push_back(producer.attributes.get<Tensor>("value"));
  }
  if (node.is(kAlias)) {
    return Values{
        builder.constant({operands[0].dtype(), node.attributes.get<Shape>("shape"), operands[0].buffer()})};
  }
  const auto is_large = [](const Shape& shape) { return shape.count() > kMaxFoldedCount; };
  if (std::ranges::any_of(operands, is_large, &Tensor::shape) ||
      std::ranges::any_of(node.results, [&](const Type& type) { return is_large(type.shape.value()); })) {
    return std::nullopt;
  }
  Values constants;
  for (Tensor& result : run_reference(node, operands))
    constants.push_back(builder.constant(std::move(result)));
  return constants;
}

}  // namespace

Graph fold(const Graph& graph) { return rewrite(graph, &fold_node); }

}  // namespace wootz::passes

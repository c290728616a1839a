#include "ir/graph.h"

#include "base/error.h"
#include "ir/op.h"
#include "ir/ops/window.h"

namespace wootz::ir {

std::string Node::label() const {
  return source.empty() ? std::string(op->name) : text(op->name, " '", source, "'");
}

const Shape& Graph::shape(Value value) const {
  const std::optional<Shape>& shape = type(value).shape;
  if (!shape) fail(ErrorCode::kInternal, "the shape of ", producer(value).label(), " is not known yet");
  return *shape;
}

ValueMap<int> count_uses(const Graph& graph) {
  ValueMap<int> uses(graph);
  for (const Node& node : graph.nodes()) {
    for (const Value operand : node.operands) ++uses[operand];
  }
  for (const Value output : graph.outputs()) ++uses[output];
  return uses;
}

Value unaliased(const Graph& graph, Value value) {
  while (graph.producer(value).is(kAlias)) value = graph.producer(value).operands[0];
  return value;
}

}  // namespace wootz::ir

#include "ir/ops/elementwise.h"
#include "ir/ops/window.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// The collapsed window with one element along each axis that it is broadcast along.
Window without_copies(Window flat) {
  for (int64_t axis = 0; axis < flat.shape.rank(); ++axis) {
    if (flat.strides[axis] == 0) flat.shape[axis] = 1;
  }
  return flat;
}

std::optional<Values> compute_before_broadcast(Builder& builder, const Node& node) {
  if (!node.is(kElementwise)) return std::nullopt;
  const Shape& shape = node.results[0].shape.value();
  Shape whole = {shape.count()};
  Shape distinct = {1};
  std::vector<std::pair<Value, Window>> sources;
  for (const Value operand : node.operands) {
    const Node& producer = builder.graph().producer(unaliased(builder.graph(), operand));
    if (!producer.is(kWindow)) return std::nullopt;
    const Window flat = Window::of(producer.attributes).collapsed();
    const Window once = without_copies(flat);
    sources.emplace_back(producer.operands[0], once);
    if (once.shape == Shape{1}) continue;
    if (distinct != Shape{1} && (flat.shape != whole || once.shape != distinct)) return std::nullopt;
    whole = flat.shape;
    distinct = once.shape;
  }
  if (distinct.count() >= whole.count()) return std::nullopt;
  Values operands;
  for (const auto& [source, once] : sources) {
    const bool is_scalar = once.shape == Shape{1};
    operands.push_back(read_window(
        builder, source, is_scalar ? Window{distinct, Dims(distinct.size(), 0), once.offset} : once));
  }
  return Values{
      alias(builder, broadcast(builder, builder.add(kElementwise, operands, node.attributes), whole), shape)};
}

}  // namespace

Graph sink_broadcasts(const Graph& graph) { return rewrite(graph, &compute_before_broadcast); }

}  // namespace wootz::passes

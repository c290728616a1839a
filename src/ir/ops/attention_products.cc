#include "ir/ops/attention_products.h"

#include <algorithm>

#include "ir/ops/fused.h"
#include "ir/ops/matmul.h"

namespace wootz::ir {
namespace {

using Factor = AttentionProducts::Factor;

bool is_transposed(const Node& product, int side) {
  return product.attributes.get<bool>(side == 0 ? "transpose_a" : "transpose_b");
}

// Nothing if that side is scores.
std::optional<Factor> find_factor(const Graph& body, const Node& product, int side) {
  const Shape& shape = body.shape(product.operands[side]);
  int id = unaliased(body, product.operands[side]).node;
  Window window = Window::whole(shape);
  if (body.node(id).is(kWindow)) {
    window = Window::of(body.node(id).attributes);
    id = unaliased(body, body.node(id).operands[0]).node;
  }
  if (!body.node(id).is(kInput)) return std::nullopt;
  const Stack stack = Stack::of(window, shape).value();
  return Factor{operand_of(body, id), is_transposed(product, side) ? stack.transposed() : stack};
}

AttentionProducts::Sink find_sink(const Graph& body, int result) {
  const Value output = body.outputs()[result];
  const Node& exit = body.producer(output);
  const Value made = exit.is(kWindow) ? exit.operands[0] : output;
  const Node& product = body.producer(made);
  const Shape& shape = body.shape(made);
  const Window order = exit.is(kWindow) ? Window::of(exit.attributes) : Window::whole(shape);
  const int side = find_factor(body, product, 0) ? 1 : 0;
  AttentionProducts::Sink sink{.scores = unaliased(body, product.operands[side]).node,
                               .sums_rows = is_transposed(product, side) == (side == 0),
                               .factor = find_factor(body, product, 1 - side).value(),
                               .result = result,
                               .placement = placement(order, shape).value()};
  if (side == 1) {
    sink.factor.stack = sink.factor.stack.transposed();
    sink.placement = sink.placement.transposed();
  }
  return sink;
}

}  // namespace

AttentionProducts AttentionProducts::of(const Graph& body) {
  AttentionProducts products;
  for (int id = 0; id < body.size(); ++id) {
    if (!body.node(id).is(kGemm)) continue;
    const std::optional<Factor> left = find_factor(body, body.node(id), 0);
    const std::optional<Factor> right = find_factor(body, body.node(id), 1);
    if (left && right) products.sources.push_back({id, *left, *right});
  }
  for (int result = 0; result < std::ssize(body.outputs()); ++result)
    products.sinks.push_back(find_sink(body, result));
  return products;
}

}  // namespace wootz::ir

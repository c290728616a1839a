#include <array>

#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/pooling.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "passes/merge_embeddings.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

const Node& origin(const Graph& graph, Value value) { return graph.producer(unaliased(graph, value)); }

// The number that every element of `value` is, if that is known.
std::optional<double> uniform_value(const Graph& graph, Value value) {
  constexpr int64_t kMaxScannedCount = 64;
  const Node* node = &origin(graph, value);
  while (node->is(kWindow)) node = &origin(graph, node->operands[0]);
  if (!node->is(kConstant)) return std::nullopt;
  const Tensor& constant = node->attributes.get<Tensor>("value");
  if (constant.count() == 0 || constant.count() > kMaxScannedCount) return std::nullopt;
  for (int64_t i = 1; i < constant.count(); ++i) {
    if (constant.number(i) != constant.number(0)) return std::nullopt;
  }
  return constant.number(0);
}

bool computes(const Node& node, Function function) {
  return node.is(kElementwise) && node.attributes.get<Function>("function") == function;
}

// Max pooling's gradient reaches only the maxima. So the gate of a rectifier before it, x > 0, can be read
// off the pooled images, which are smaller.
std::optional<Value> gate_before_unpooling(Builder& builder, const Node& node) {
  using enum Function;
  const Graph& graph = builder.graph();
  const Node gradient = origin(graph, node.operands[0]);
  const Node& gate = origin(graph, node.operands[1]);
  if (!gradient.is(kMaxPoolGradient) || !computes(gate, kCast)) return std::nullopt;
  const Node& test = origin(graph, gate.operands[0]);
  if (!computes(test, kLess) || uniform_value(graph, test.operands[0]) != 0 ||
      unaliased(graph, test.operands[1]) != unaliased(graph, gradient.operands[0])) {
    return std::nullopt;
  }
  const Value pooled = builder.add(kPool, {gradient.operands[0]}, gradient.attributes);
  const Value is_on = apply(builder, kLess, {builder.scalar(DType::kFloat32, 0), pooled});
  const Value gated =
      apply(builder, kMultiply, {gradient.operands[1], cast(builder, is_on, DType::kFloat32)});
  return alias(builder, builder.add(kMaxPoolGradient, {gradient.operands[0], gated}, gradient.attributes),
               builder.shape(node.operands[0]));
}

// Drops multiplications by one, and turns small powers into products. NaN and infinity behave as before.
std::optional<Value> simplify_arithmetic(Builder& builder, const Node& node) {
  using enum Function;
  const auto function = node.attributes.get<Function>("function");
  const bool is_product =
      function == kMultiply || (function == kAnd && node.results[0].dtype == DType::kBool);
  if (!is_product && function != kDivide && function != kPow) return std::nullopt;
  const Value x = node.operands[0];
  const std::optional<double> y = uniform_value(builder.graph(), node.operands[1]);
  if (y == 1) return x;
  if (is_product && uniform_value(builder.graph(), x) == 1) return node.operands[1];
  if (function == kPow && y == 2) return apply(builder, kMultiply, {x, x});
  if (function == kPow && y == 3) return apply(builder, kMultiply, {apply(builder, kMultiply, {x, x}), x});
  return function == kMultiply ? gate_before_unpooling(builder, node) : std::nullopt;
}

// A window on a broadcast scalar is a broadcast of that scalar.
std::optional<Value> simplify_window(Builder& builder, const Node& node) {
  const Node& inner = origin(builder.graph(), node.operands[0]);
  if (!inner.is(kWindow) || Window::of(inner.attributes).collapsed().strides != Dims{0}) return std::nullopt;
  const Shape& shape = node.attributes.get<Shape>("shape");
  return read_window(builder, inner.operands[0],
                     {shape, Dims(shape.size(), 0), inner.attributes.get<int64_t>("offset")});
}

// A product reads a transposed operand in place.
std::optional<Value> absorb_transposition(Builder& builder, const Node& node) {
  Values operands = node.operands;
  std::array transposed = {node.attributes.get<bool>("transpose_a"),
                           node.attributes.get<bool>("transpose_b")};
  for (int i = 0; i < 2; ++i) {
    const Node& producer = origin(builder.graph(), operands[i]);
    if (!producer.is(kWindow)) continue;
    const Shape shape = builder.shape(operands[i]);
    const Window found = Window::of(producer.attributes).collapsed();
    const Window wanted = Window{shape, {shape[1] * shape[2], 1, shape[1]}, 0}.collapsed();
    const Value source = producer.operands[0];
    if (found.shape == wanted.shape && found.strides == wanted.strides &&
        builder.graph().count(source) == shape.count()) {
      operands[i] = alias(builder, source, {shape[0], shape[2], shape[1]});
      transposed[i] = !transposed[i];
    }
  }
  if (operands == node.operands) return std::nullopt;
  return builder.add(kGemm, operands, {{"transpose_a", transposed[0]}, {"transpose_b", transposed[1]}});
}

// The sum over a batch of products a[i]' b[i], which is the gradient of a weight that the batch shares, is
// one product with a longer inner axis.
std::optional<Value> merge_summed_products(Builder& builder, const Node& node) {
  const Node product = origin(builder.graph(), node.operands[0]);
  if (node.attributes.get<Function>("function") != Function::kAdd || !product.is(kGemm) ||
      !product.attributes.get<bool>("transpose_a") || product.attributes.get<bool>("transpose_b")) {
    return std::nullopt;
  }
  const Shape a = builder.shape(product.operands[0]);
  const Shape b = builder.shape(product.operands[1]);
  if (a[0] != b[0] || builder.shape(node.operands[0]) != Shape{1, a[0], a[2] * b[2]}) return std::nullopt;
  const Values tall = {alias(builder, product.operands[0], {1, a[0] * a[1], a[2]}),
                       alias(builder, product.operands[1], {1, b[0] * b[1], b[2]})};
  return alias(builder, builder.add(kGemm, tall, product.attributes), {1, a[2] * b[2]});
}

// Max pooling's gradient only moves each element within its channel, so the gradient of a bias before it can
// be summed from the pooled images.
std::optional<Value> sum_before_unpooling(Builder& builder, const Node& node) {
  const Node gradient = origin(builder.graph(), node.operands[0]);
  if (node.attributes.get<Function>("function") != Function::kAdd || !gradient.is(kMaxPoolGradient)) {
    return std::nullopt;
  }
  const Shape pooled = builder.shape(gradient.operands[1]);
  if (node.results[0].shape != Shape{1, pooled[3]}) return std::nullopt;
  return builder.add(kReduceMiddle,
                     {alias(builder, gradient.operands[1], {1, pooled.count(0, 3), pooled[3]})},
                     node.attributes);
}

std::optional<Values> simplify_node(Builder& builder, const Node& node) {
  std::optional<Value> simpler;
  if (node.is(kElementwise)) simpler = simplify_arithmetic(builder, node);
  if (node.is(kWindow)) simpler = simplify_window(builder, node);
  if (node.is(kGemm)) simpler = absorb_transposition(builder, node);
  if (node.is(kReduceMiddle)) simpler = merge_summed_products(builder, node);
  if (node.is(kReduceMiddle) && !simpler) simpler = sum_before_unpooling(builder, node);
  return simpler ? std::optional(Values{*simpler}) : std::nullopt;
}

}  // namespace

Graph simplify(const Graph& graph) { return merge_embeddings(rewrite(graph, &simplify_node)); }

}  // namespace wootz::passes

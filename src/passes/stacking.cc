#include "passes/stacking.h"

#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"
#include "ir/ops/window.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// These treat the rows along their operands' first axis alike, and apart.
bool works_by_rows(const Node& node) {
  return node.is(kJoin) || node.is(kReduceMiddle) || node.is(kLocateExtreme) || node.is(kGemm) ||
         node.is(kCrossEntropy);
}

class Stacker {
 public:
  Stacker(Builder& builder, const Node& node, const std::vector<Stack>& operands, int64_t count)
      : builder_(builder), node_(node), operands_(operands), count_(count) {}

  Values run() {
    if (node_.is(kAlias)) return {operands_[0].value};
    if (node_.is(kWindow)) return {window()};
    if (node_.is(kEmbed)) return {embedding()};
    if (node_.is(kGemm) && !operands_[1].varies && shape_of_one(1)[0] == 1) return {product_by_one_matrix()};
    if (node_.is(kTake)) return {builder_.add(kTake, {operands_[0].value, operands_[1].value})};
    Values operands;
    for (size_t i = 0; i < operands_.size(); ++i) operands.push_back(works_by_rows(node_) ? rows(i) : all(i));
    return builder_.add_all(*node_.op, operands, node_.attributes);
  }

 private:
  Shape shape_of_one(size_t operand) const {
    const Shape shape = builder_.shape(operands_[operand].value);
    return shape.slice(operands_[operand].varies ? 1 : 0, shape.rank());
  }

  Value all(size_t operand) {
    return broadcast(builder_, operands_[operand].value, Shape{count_} + shape_of_one(operand));
  }

  // The stack, merged with its first axis.
  Value rows(size_t operand) {
    Shape shape = shape_of_one(operand);
    shape[0] *= count_;
    return alias(builder_, all(operand), shape);
  }

  Value window() {
    const Window one = Window::of(node_.attributes);
    return read_window(builder_, operands_[0].value,
                       {Shape{count_} + one.shape, Dims{shape_of_one(0).count()} + one.strides, one.offset});
  }

  Value embedding() {
    Values operands;
    for (size_t i = 0; i + 1 < operands_.size(); ++i) operands.push_back(all(i));
    operands.push_back(operands_.back().value);
    const Shape& whole = node_.attributes.get<Shape>("whole");
    return builder_.add(kEmbed, operands,
                        {{"shape", Shape{count_} + node_.attributes.get<Shape>("shape")},
                         {"strides", Dims{whole.count()} + node_.attributes.get<Dims>("strides")},
                         {"offsets", node_.attributes.get<Dims>("offsets")},
                         {"whole", Shape{count_} + whole}});
  }

  Value product_by_one_matrix() {
    return builder_.add(kMatmul, {rows(0), operands_[1].value}, node_.attributes);
  }

  Builder& builder_;
  const Node& node_;
  const std::vector<Stack>& operands_;
  int64_t count_;
};

}  // namespace

bool can_stack(const Graph& graph, const Node& node, const std::vector<bool>& varies) {
  if (std::ranges::count(varies, true) == 0) return true;
  if (node.is(kTake)) return !varies[0] && graph.shape(node.operands[0]).count(0, 2) == 1;
  if (node.is(kEmbed)) return !varies.back();
  if (node.is(kGemm)) {
    // Copies of a matrix for each set would cost more than they save.
    const int64_t right = graph.shape(node.operands[1])[0];
    return varies[0] && (varies[1] ? graph.shape(node.operands[0])[0] == right : right == 1);
  }
  return node.is(kAlias) || node.is(kWindow) || node.is(kElementwise) || node.is(kSoftmax) ||
         works_by_rows(node);
}

Values add_stacked(Builder& builder, const Node& node, const std::vector<Stack>& operands, int64_t count) {
  builder.set_source(node.source);
  Values results = Stacker(builder, node, operands, count).run();
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = alias(builder, results[i], Shape{count} + node.results[i].shape.value());
  return results;
}

std::vector<Stack> add_for_all(Builder& builder, const Node& node, const std::vector<Stack>& operands,
                               int64_t count) {
  const bool varies = std::ranges::any_of(operands, &Stack::varies);
  Values values;
  for (const Stack& operand : operands) values.push_back(operand.value);
  std::vector<Stack> results;
  for (const Value result :
       varies ? add_stacked(builder, node, operands, count) : copy_node(builder, node, values))
    results.push_back({result, varies});
  return results;
}

}  // namespace wootz::passes

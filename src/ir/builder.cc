#include "ir/builder.h"

#include <set>

#include "base/error.h"
#include "ir/interpreter.h"

namespace wootz::ir {

Value Builder::input(const Type& type) {
  require(type.shape.has_value() == graph_.is_fixed(),
          "an input has a shape in a fixed graph, and only there");
  const Value value = add(kInput, {},
                          type.shape ? Attributes{{"dtype", type.dtype}, {"shape", *type.shape}}
                                     : Attributes{{"dtype", type.dtype}});
  graph_.inputs_.push_back(value);
  return value;
}

Value Builder::constant(Tensor value) { return add(kConstant, {}, {{"value", std::move(value)}}); }

Value Builder::scalar(DType dtype, double value) { return constant(Tensor::filled(dtype, {}, value)); }

Value Builder::index(int64_t value) { return constant(Tensor::of<int64_t>({}, {value})); }

Value Builder::indices(const Dims& values) { return constant(Tensor::of<int64_t>({values.rank()}, values)); }

Values Builder::add_all(const Op& op, Values operands, Attributes attributes) {
  Node node{&op, std::move(operands), std::move(attributes), {}, source_};
  const int depth = lowering_depth_;
  try {
    for (const Value operand : node.operands) {
      require(0 <= operand.node && operand.node < graph_.size() && 0 <= operand.index &&
                  operand.index < std::ssize(graph_.producer(operand).results),
              "an operand is not a value of this graph");
    }
    node.results = infer_types(graph_, node);
    if (op.is_primitive() || !graph_.is_fixed()) return append(std::move(node));
    ++lowering_depth_;
    Values results = op.lower(*this, Call(graph_, node));
    lowering_depth_ = depth;
    return results;
  } catch (const Error& error) {
    // The user knows the outermost op, not those that it is spelled in.
    lowering_depth_ = depth;
    if (depth > 0) throw;
    throw error.within(Node{&op, {}, {}, {}, source_}.label());
  }
}

Values Builder::add_again(Node node, const Graph& from, const Values& before) {
  const auto same_type = [&](Value now, Value then) { return graph_.type(now) == from.type(then); };
  if (from.is_fixed() == graph_.is_fixed() && std::ranges::equal(node.operands, before, same_type))
    return append(std::move(node));
  set_source(node.source);
  return add_all(*node.op, std::move(node.operands), std::move(node.attributes));
}

Values Builder::append(Node node) {
  Values results;
  for (int i = 0; i < std::ssize(node.results); ++i) results.push_back({graph_.size(), i});
  known_.push_back(!node.is(kInput) &&
                   std::ranges::all_of(node.operands, [&](Value operand) { return is_known(operand); }));
  graph_.nodes_.push_back(std::move(node));
  return results;
}

Tensor Builder::evaluate(Value value) {
  if (!is_known(value)) fail(ErrorCode::kUnsupported, "a shape depends on the data of an input");
  std::set<int> needed;
  for (std::vector<int> stack = {value.node}; !stack.empty();) {
    const int id = stack.back();
    stack.pop_back();
    if (evaluated_.contains(id) || !needed.insert(id).second) continue;
    for (const Value operand : graph_.node(id).operands) stack.push_back(operand.node);
  }
  for (const int id : needed) {
    std::vector<Tensor> operands;
    for (const Value operand : graph_.node(id).operands) {
      operands.push_back(evaluated_.at(operand.node)[operand.index]);
    }
    evaluated_[id] = run_reference(graph_.node(id), operands);
  }
  return evaluated_.at(value.node)[value.index];
}

Dims Builder::evaluate_indices(Value value) { return evaluate(value).indices(); }

Dims Builder::evaluate_vector(Value value) {
  require(shape(value).rank() == 1, "a list of sizes or axes must be a vector, not of shape ", shape(value));
  return evaluate_indices(value);
}

int64_t Builder::evaluate_index(Value value) {
  require(graph_.count(value) == 1, "a size or an axis must be one number, not of shape ", shape(value));
  return evaluate_indices(value)[0];
}

Graph Builder::finish(Values outputs) && {
  graph_.outputs_ = std::move(outputs);
  return std::move(graph_);
}

}  // namespace wootz::ir

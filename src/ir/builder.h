#pragma once

#include <map>
#include <string>
#include <utility>

#include "ir/op.h"

namespace wootz::ir {

// Makes a graph node by node, checking each. In a fixed graph it lowers composites as they come.
class Builder {
 public:
  explicit Builder(Graph::Kind kind) : graph_(kind) {}

  const Graph& graph() const { return graph_; }
  DType dtype(Value value) const { return graph_.dtype(value); }
  Shape shape(Value value) const { return graph_.shape(value); }

  // Names the nodes that follow, for errors and reports.
  void set_source(const std::string& source) { source_ = source; }

  // A fixed graph's inputs need a shape; a generic one's take none.
  Value input(const Type& type);
  Value constant(Tensor value);
  Value scalar(DType dtype, double value);
  Value index(int64_t value);         // An int64 scalar.
  Value indices(const Dims& values);  // An int64 vector.

  // Adds any op. An error names the op and its source.
  Values add_all(const Op& op, Values operands, Attributes attributes = {});
  Value add(const Op& op, Values operands, Attributes attributes = {}) {
    return add_all(op, std::move(operands), std::move(attributes))[0];
  }

  // Adds a node of the graph `from`, whose operands are now `node.operands` and were `before`. If their types
  // are the same, it needs no checks.
  Values add_again(Node node, const Graph& from, const Values& before);

  // Whether a value follows from constants alone.
  bool is_known(Value value) const { return known_[value.node]; }

  // For lowerings: the value of a static operand, which must follow from constants.
  Tensor evaluate(Value value);
  Dims evaluate_indices(Value value);  // Of any shape, flattened.
  Dims evaluate_vector(Value value);   // Of rank 1.
  int64_t evaluate_index(Value value);

  Graph finish(Values outputs) &&;

 private:
  Values append(Node node);

  Graph graph_;
  std::vector<bool> known_;  // By node.
  std::string source_;
  int lowering_depth_ = 0;
  std::map<int, std::vector<Tensor>> evaluated_;
};

}  // namespace wootz::ir

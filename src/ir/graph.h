#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "ir/attributes.h"

namespace wootz::ir {

struct Op;

// One result of one node.
struct Value {
  int node = -1;
  int index = 0;

  auto operator<=>(const Value&) const = default;
};

using Values = std::vector<Value>;

struct Type {
  DType dtype = DType::kFloat32;
  std::optional<Shape> shape;  // Known in a fixed graph, and for constants.

  bool operator==(const Type&) const = default;
};

struct Node {
  const Op* op = nullptr;
  Values operands;
  Attributes attributes;
  std::vector<Type> results;
  std::string source;  // The name of what this came from, in the user's terms.

  bool is(const Op& other) const { return op == &other; }

  // The op and its source, to lead an error message.
  std::string label() const;
};

// A pure function of tensors, as nodes in an order in which they can run. A Builder makes one.
//
// A generic graph holds for inputs of any shape: it knows element types only, and computes shapes with
// ordinary integer ops. A fixed graph knows every shape, and has only primitive ops.
class Graph {
 public:
  enum class Kind { kGeneric, kFixed };

  explicit Graph(Kind kind) : kind_(kind) {}

  bool is_fixed() const { return kind_ == Kind::kFixed; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }

  const Node& node(int id) const { return nodes_[id]; }
  const Node& producer(Value value) const { return nodes_[value.node]; }
  const Type& type(Value value) const { return nodes_[value.node].results[value.index]; }
  DType dtype(Value value) const { return type(value).dtype; }
  const Shape& shape(Value value) const;  // Throws if it is not known.
  int64_t count(Value value) const { return shape(value).count(); }
  int64_t bytes(Value value) const { return count(value) * size_of(dtype(value)); }

 private:
  friend class Builder;

  Kind kind_;
  std::vector<Node> nodes_;
  Values inputs_;
  Values outputs_;
};

// A `T` for each value of a graph.
template <typename T>
class ValueMap {
 public:
  explicit ValueMap(const Graph& graph, const T& initial = {}) {
    size_t total = 0;
    for (const Node& node : graph.nodes()) {
      first_.push_back(total);
      total += node.results.size();
    }
    slots_.assign(total, {initial});
  }

  T& operator[](Value value) { return slots_[first_[value.node] + value.index].content; }
  const T& operator[](Value value) const { return slots_[first_[value.node] + value.index].content; }

  std::vector<T> at(const Values& values) const {
    std::vector<T> found;
    found.reserve(values.size());
    for (const Value value : values) found.push_back((*this)[value]);
    return found;
  }

  // Sets the entries of all the results of `node`.
  void set(int node, const std::vector<T>& results) {
    for (size_t i = 0; i < results.size(); ++i) slots_[first_[node] + i].content = results[i];
  }

 private:
  struct Slot {  // Keeps std::vector<bool> away.
    T content;
  };

  std::vector<size_t> first_;
  std::vector<Slot> slots_;
};

// How many operands and outputs name each value.
ValueMap<int> count_uses(const Graph& graph);

// The value that holds the elements of `value`: itself, unless it is an alias.
Value unaliased(const Graph& graph, Value value);

}  // namespace wootz::ir

#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace wootz::ir {

class Builder;
class Pullback;

// A node as an op's rules see it.
class Call {
 public:
  Call(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  int size() const { return static_cast<int>(node_.operands.size()); }
  const Values& operands() const { return node_.operands; }
  Value operator[](int operand) const { return node_.operands[operand]; }
  DType dtype(int operand) const { return graph_.dtype(node_.operands[operand]); }

  // A copy, since a lowering adds nodes while it holds one.
  Shape shape(int operand) const { return graph_.shape(node_.operands[operand]); }

  const Attributes& attributes() const { return node_.attributes; }

  template <typename T>
  decltype(auto) get(std::string_view attribute) const {
    return node_.attributes.get<T>(attribute);
  }

  // Checks for type rules.
  void require_dtype(int operand, DType expected) const;
  void require_index(int operand) const;

 private:
  const Graph& graph_;
  const Node& node_;
};

using DTypes = std::vector<DType>;
using Shapes = std::vector<Shape>;
using Operands = std::span<const Tensor>;
using Results = std::span<const Tensor>;  // Allocated; the reference fills them.

// All that the engine knows of an op but its fast kernels. There are two sorts:
//
// A composite has `lower`, which spells it in other ops once its operands' shapes are known. Back ends
// never see it. A primitive has `shapes` and `reference`, and a kernel in each back end.
struct Op {
  static constexpr int kVariadic = -1;

  std::string_view name;
  int operands = kVariadic;

  // How many of the last operands decide shapes. Their values must be known when a graph is fixed.
  int static_operands = 0;

  // The element types of the results. Throws if the operands' types do not fit.
  DTypes (*dtypes)(const Call&) = nullptr;

  Values (*lower)(Builder&, const Call&) = nullptr;

  // The shapes of the results. Throws if the operands' shapes do not fit.
  Shapes (*shapes)(const Call&) = nullptr;

  // The plain computation, which is the oracle of the kernels, and folds constants.
  void (*reference)(const Attributes&, Operands, Results) = nullptr;

  // Spells the operands' cotangents, in a generic graph. Null if no derivative can pass through the op.
  void (*gradient)(Pullback&) = nullptr;

  bool is_primitive() const { return lower == nullptr; }
};

// The type rule of ops that only move their first operand's elements. Static operands must be indices.
template <int kStaticOperands>
DTypes moves_first_operand(const Call& call) {
  for (int i = call.size() - kStaticOperands; i < call.size(); ++i) call.require_index(i);
  return {call.dtype(0)};
}

// The result types of `node`, by its op's rules. Throws if it breaks them.
std::vector<Type> infer_types(const Graph& graph, const Node& node);

// The leaves of a graph. Their attributes are "dtype" and, if fixed, "shape"; and "value".
extern const Op kInput;
extern const Op kConstant;

}  // namespace wootz::ir

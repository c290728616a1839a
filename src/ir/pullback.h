#pragma once

#include <optional>
#include <vector>

#include "ir/term.h"

namespace wootz::ir {

// A node of a generic graph as its op's gradient rule sees it. From the cotangents of the results, the rule
// spells one for each operand that is wanted, of that operand's shape. One that it does not give is zeros.
class Pullback {
 public:
  using Cotangents = std::vector<std::optional<Value>>;

  // There is a cotangent, or nothing, for each result of the node, and a flag for each operand.
  Pullback(Builder& builder, int node, Cotangents of_results, std::vector<bool> wanted);

  int size() const { return static_cast<int>(node_.operands.size()); }
  Term operator[](int operand) const { return {&builder_, node_.operands[operand]}; }
  Terms operands() const;

  int result_count() const { return static_cast<int>(of_results_.size()); }
  Term result(int index = 0) const { return {&builder_, {id_, index}}; }

  const Attributes& attributes() const { return node_.attributes; }

  template <typename T>
  decltype(auto) get(std::string_view attribute) const {
    return node_.attributes.get<T>(attribute);
  }

  // At least one result has a cotangent. For another, `cotangent` spells zeros.
  bool has_cotangent(int index) const { return of_results_[index].has_value(); }
  Term cotangent(int index = 0) const;

  // At least one operand is wanted, and only floats are. `give` ignores the others.
  bool wants(int operand) const { return wanted_[operand]; }
  void give(int operand, Term cotangent);

  const Cotangents& given() const { return of_operands_; }

 private:
  Builder& builder_;
  const int id_;
  const Node node_;  // A copy, since the graph grows.
  const Cotangents of_results_;
  const std::vector<bool> wanted_;
  Cotangents of_operands_;
};

// The rule of an op that gives its first operand as it is.
void pass_cotangent(Pullback& node);

// The rule of an op that is linear in its first operand, and whose adjoint is `kAdjoint`, with the same
// further operands and attributes.
template <const Op& kAdjoint>
void apply_adjoint(Pullback& node) {
  Terms operands = node.operands();
  operands[0] = node.cotangent();
  node.give(0, call(kAdjoint, operands, node.attributes()));
}

}  // namespace wootz::ir

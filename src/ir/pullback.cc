#include "ir/pullback.h"

namespace wootz::ir {

Pullback::Pullback(Builder& builder, int node, Cotangents of_results, std::vector<bool> wanted)
    : builder_(builder),
      id_(node),
      node_(builder.graph().node(node)),
      of_results_(std::move(of_results)),
      wanted_(std::move(wanted)),
      of_operands_(wanted_.size()) {}

Terms Pullback::operands() const {
  Terms terms;
  for (int i = 0; i < size(); ++i) terms.push_back((*this)[i]);
  return terms;
}

Term Pullback::cotangent(int index) const {
  return has_cotangent(index) ? Term{&builder_, *of_results_[index]} : filled_like(result(index), 0);
}

void Pullback::give(int operand, Term cotangent) {
  if (wants(operand)) of_operands_[operand] = cotangent.value;
}

void pass_cotangent(Pullback& node) { node.give(0, node.cotangent()); }

}  // namespace wootz::ir

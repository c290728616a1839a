#include "formats/onnx/read/draft.h"

namespace wootz::formats::onnx::reading {

Term Draft::placeholder(DType dtype, Fact fact) {
  const ir::Value value = input({dtype, std::nullopt});
  if (!fact.elements && dtype == DType::kInt64 && fact.shape && is_small(*fact.shape))
    fact.elements = Tensor::of(*fact.shape, std::vector(fact.shape->count(), kUnknown));
  assume(value, std::move(fact));
  return {this, value};
}

Term Draft::stored(const StoredTensor& tensor, const std::string& name, std::optional<Tensor> elements) {
  if (!is_small(tensor.shape)) elements.reset();
  const Term term = placeholder(DType::kFloat32, {tensor.shape, std::move(elements), true});
  leaves_[term.value.node] = {&tensor, name};
  return term;
}

const Fact& Draft::fact(ir::Value value) {
  while (std::ssize(facts_) <= value.node) {
    const ir::Node& node = graph().node(static_cast<int>(facts_.size()));
    std::vector<const Fact*> operands;
    operands.reserve(node.operands.size());
    for (const ir::Value operand : node.operands) operands.push_back(&facts_[operand.node][operand.index]);
    std::vector<Fact>& results = facts_.emplace_back(node.results.size());
    if (node.is(ir::kInput)) continue;
    for (int i = 0; i < std::ssize(results); ++i) results[i] = infer(node, i, operands);
  }
  return facts_[value.node][value.index];
}

void Draft::assume(ir::Value value, Fact fact) {
  this->fact(value);
  facts_[value.node][value.index] = std::move(fact);
}

}  // namespace wootz::formats::onnx::reading

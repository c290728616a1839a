#pragma once

#include <deque>
#include <map>

#include "formats/onnx/read/fact.h"
#include "ir/term.h"

namespace wootz::formats::onnx::reading {

using ir::Term;
using ir::Terms;

// A generic graph in the making, and what is known of its values. The graph keeps whatever is tried in it:
// subgraphs and the model itself are cut out of it at their ends.
class Draft : public ir::Builder {
 public:
  Draft() : Builder(ir::Graph::Kind::kGeneric) {}

  static Draft& of(Term term) { return static_cast<Draft&>(*term.builder); }

  Term placeholder(DType dtype, Fact fact);
  Term literal(Tensor value) { return {this, constant(std::move(value))}; }

  // Stands for a float tensor that is read later. `elements` are given if they are few.
  Term stored(const StoredTensor& tensor, const std::string& name, std::optional<Tensor> elements);

  struct Leaf {
    const StoredTensor* tensor;
    std::string name;
  };
  const Leaf& leaf(int node) const { return leaves_.at(node); }

  const Fact& fact(ir::Value value);
  void assume(ir::Value value, Fact fact);

 private:
  std::deque<std::vector<Fact>> facts_;  // By node, as far as they have been asked for.
  std::map<int, Leaf> leaves_;
};

}  // namespace wootz::formats::onnx::reading

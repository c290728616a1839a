#pragma once

#include <deque>
#include <limits>
#include <map>

#include "formats/onnx/read/description.h"
#include "ir/term.h"
#include "nn/snapshot.h"

namespace wootz::formats::onnx::reading {

using ir::Term;
using ir::Terms;
using nn::kAny;

// The most elements of a value that a Fact lists: enough for any shape, axes or paddings.
inline constexpr int64_t kSmallCount = 2 * kHighestRank;

// Stands for an int64 element that is not known. A real one of this value is only taken for unknown.
inline constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min() + 0x5eed;

// What holds for a value whatever the inputs are. Unlike nn::ShapeProbes, it needs no sizes on which the
// whole model runs, and a model from a file may take few.
struct Fact {
  bool is_fixed() const { return shape && std::ranges::count(*shape, kAny) == 0; }
  bool is_constant() const;

  std::optional<Shape> shape;  // With kAny for a size that may vary. A list has that of its items.
  std::optional<Tensor> elements = {};
  bool is_stored = false;  // It is a float tensor of the file, or that rearranged.
  DType item_dtype = DType::kFloat32;
};

// The fact of result `index` of a node, from those of its operands. In doubt it knows less, and never throws.
Fact infer(const ir::Node& node, int index, const std::vector<const Fact*>& operands);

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

// A node's results from these operands, by the engine's plain references.
std::vector<Tensor> evaluate(const ir::Node& node, const std::vector<Tensor>& operands);

}  // namespace wootz::formats::onnx::reading

#pragma once

#include <limits>

#include "formats/onnx/read/description.h"
#include "nn/snapshot.h"

namespace wootz::formats::onnx::reading {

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

// Whether a Fact lists the elements of a value of this shape.
bool is_small(const Shape& shape);

// A node's results from these operands, by the engine's plain references.
std::vector<Tensor> evaluate(const ir::Node& node, const std::vector<Tensor>& operands);

}  // namespace wootz::formats::onnx::reading

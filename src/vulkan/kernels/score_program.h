#pragma once

#include <optional>
#include <vector>

#include "ir/ops/attention_products.h"

namespace wootz::vulkan {

namespace score_codes {
using uint = uint32_t;  // NOLINT(readability-identifier-naming)
#include "vulkan/shaders/score_codes.h"
}  // namespace score_codes

// The body of an attention node, as steps for shaders/attention.comp.
struct ScoreProgram {
  struct Step {
    uint32_t code = score_codes::kLoad, operand = score_codes::kNone;
    uint32_t first = 0, second = 0, depth = 0;
    bool is_swapped = false;
  };

  // Tensors are numbered through the node's operands, and then its results.
  struct Matrices {
    int tensor;
    ir::Stack stack;
    bool is_of_product;
  };

  std::vector<Step> steps;
  std::vector<Matrices> stacks;
  int64_t registers = 0;

  // Nothing if the body has work that the shader lacks.
  static std::optional<ScoreProgram> of(const ir::Graph& body, const Shape& scores,
                                        const ir::AttentionProducts& products);
};

}  // namespace wootz::vulkan

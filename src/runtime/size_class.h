#pragma once

#include <bit>
#include <compare>

#include "ir/op.h"

namespace wootz::runtime {

// The calls of a computation whose weights, and whose other inputs, are alike in size to within a factor
// of 2. Ragged batches have many shapes but few classes, so what is costly is done once for a class.
struct SizeClass {
  static SizeClass of(ir::Operands inputs, const std::vector<bool>& is_weight) {
    uint64_t weight_bytes = 0;
    uint64_t data_bytes = 0;
    for (size_t i = 0; i < inputs.size(); ++i)
      (is_weight[i] ? weight_bytes : data_bytes) += inputs[i].bytes();
    return {static_cast<int>(std::bit_width(weight_bytes)), static_cast<int>(std::bit_width(data_bytes))};
  }

  int weights = 0, data = 0;

  auto operator<=>(const SizeClass&) const = default;
};

}  // namespace wootz::runtime

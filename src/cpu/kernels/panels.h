#pragma once

#include "cpu/kernel.h"

namespace wootz::cpu {

// The matrix b of a kGemm, packed whole, as a Packing lays it out. It suits any number of rows.
class Panels {
 public:
  explicit Panels(const Site& site);

  Kernel::Preparation preparation() const;
  void pack(const Invocation& call, std::byte* target) const;

  // A `column` starts a panel.
  void place(Product& product, const float* panels, int64_t depth, int64_t column) const {
    product.b = panels + column * depth_;
    product.b_row_stride = Product::kPacked;
    product.b_depth = depth_;
    product.b_first_row = depth;
  }

  Lookahead block(const float* panels, int64_t depth, int64_t column, int64_t depths, int64_t columns) const {
    const int64_t width = routines_.panel;
    return {panels + column * depth_ + depth * width, depths * width, columns / width, depth_ * width};
  }

 private:
  const Routines& routines_;
  bool is_transposed_;
  int64_t depth_, columns_;
  Split tasks_;
};

}  // namespace wootz::cpu

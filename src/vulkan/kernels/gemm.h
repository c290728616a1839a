#pragma once

#include "vulkan/site.h"

namespace wootz::vulkan {

// A stack of float matrices. Strides count elements; one of the last two is 1.
struct Matrices {
  Extent memory;
  int64_t item_stride, row_stride, column_stride;

  Matrices transposed() const { return {memory, item_stride, column_stride, row_stride}; }
};

// [batch, m, k] by [batch, k, n], into a row-major result.
struct Product {
  int64_t batch, m, n, k;
  Matrices a, b;
  Output result;
};

void multiply(const Site& site, const Product& product);

}  // namespace wootz::vulkan

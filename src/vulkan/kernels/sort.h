#pragma once

#include "vulkan/site.h"

namespace wootz::vulkan {

// A stable sort of each row of `elements`, of which the first `count` are kept.
struct Sort {
  enum class Order {
    kLargestFloats,  // NaN comes first.
    kLargestIntegers,
    kNarrowIds,  // Rising, and negative ones last. An id is its own key.
    kWideIds,
  };

  Order order;
  Extent elements;
  int64_t rows, length, count;
  Extent keys, positions;  // The results: [rows, count] words.
  int64_t limit = 0;       // An id must be below it.
};

void sort_rows(const Site& site, const Sort& sort);

}  // namespace wootz::vulkan

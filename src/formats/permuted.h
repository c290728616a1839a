#pragma once

#include "base/tensor.h"

namespace wootz::formats {

// `x` with its axes in this order. The references would take seconds over a large model's filters.
Tensor permuted(const Tensor& x, const Dims& order);

}  // namespace wootz::formats

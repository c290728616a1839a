#include "vulkan/kernels/kernels.h"

namespace wootz::vulkan {

void plan_random_key(const Site& site) {
  site.launch({.shader = "random_key",
               .parameters = {Reads{site.operand(0)}, Writes{site.result(0)}, Writes{site.result(1)},
                              site.dtype(0) == DType::kInt64},
               .groups = 1});
}

}  // namespace wootz::vulkan

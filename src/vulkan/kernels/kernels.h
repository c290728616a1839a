#pragma once

#include "vulkan/site.h"

// A kernel for each primitive.
namespace wootz::vulkan {

// Throws kUnsupported if the op has none.
void plan_kernel(const Site& site);

void plan_fused(const Site& site);
void plan_elementwise(const Site& site);
void plan_window(const Site& site);
void plan_embed(const Site& site);
void plan_join(const Site& site);
void plan_reduce(const Site& site);
void plan_uniform(const Site& site);
void plan_scan_loop(const Site& site);
void plan_branch(const Site& site);

void plan_gemm(const Site& site);
void plan_convolution(const Site& site);  // Also to the input.
void plan_convolution_to_filter(const Site& site);
void plan_pool(const Site& site);           // Also the tangent.
void plan_pool_gradient(const Site& site);  // Of a maximum or an average.
void plan_resample(const Site& site);
void plan_attention(const Site& site);

void plan_locate(const Site& site);
void plan_take(const Site& site);
void plan_scatter_add(const Site& site);
void plan_softmax(const Site& site);
void plan_cross_entropy(const Site& site);
void plan_scan(const Site& site);
void plan_rank_rows(const Site& site);
void plan_random_key(const Site& site);
void plan_recurrent(const Site& site);
void plan_recurrent_gradient(const Site& site);
void plan_custom(const Site& site);

}  // namespace wootz::vulkan

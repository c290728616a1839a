#pragma once

#include "cpu/kernel.h"

// A maker for each primitive.
namespace wootz::cpu {

std::unique_ptr<Kernel> make_fused(const Site& site);
std::unique_ptr<Kernel> make_window(const Site& site);
std::unique_ptr<Kernel> make_embed(const Site& site);
std::unique_ptr<Kernel> make_join(const Site& site);
std::unique_ptr<Kernel> make_reduce(const Site& site);
std::unique_ptr<Kernel> make_locate(const Site& site);
std::unique_ptr<Kernel> make_gemm(const Site& site);
std::unique_ptr<Kernel> make_fastest_gemm(const Site& site);  // That, or the system's CBLAS.
std::unique_ptr<Kernel> make_convolution(const Site& site);   // Also to the input.
std::unique_ptr<Kernel> make_convolution_to_filter(const Site& site);
std::unique_ptr<Kernel> make_take(const Site& site);
std::unique_ptr<Kernel> make_scatter_add(const Site& site);
std::unique_ptr<Kernel> make_softmax(const Site& site);
std::unique_ptr<Kernel> make_cross_entropy(const Site& site);
std::unique_ptr<Kernel> make_attention(const Site& site);
std::unique_ptr<Kernel> make_pool(const Site& site);
std::unique_ptr<Kernel> make_pool_gradient(const Site& site);
std::unique_ptr<Kernel> make_resample(const Site& site);
std::unique_ptr<Kernel> make_scan(const Site& site);
std::unique_ptr<Kernel> make_rank_rows(const Site& site);
std::unique_ptr<Kernel> make_random_key(const Site& site);
std::unique_ptr<Kernel> make_uniform(const Site& site);
std::unique_ptr<Kernel> make_recurrent(const Site& site);
std::unique_ptr<Kernel> make_recurrent_gradient(const Site& site);
std::unique_ptr<Kernel> make_custom(const Site& site);

}  // namespace wootz::cpu

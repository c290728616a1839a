#pragma once

#include "cpu/kernel.h"
#include "ir/ops/convolution.h"

namespace wootz::cpu {

// Any of the three convolution primitives, where each channel is a group with one output.
std::unique_ptr<Kernel> make_depthwise(const Site& site, const ir::Convolution& sizes);

// A faster kernel for 3 by 3 taps on whole vectors of channels.
bool suits_sliding(const Site& site, const ir::Convolution& sizes);
std::unique_ptr<Kernel> make_sliding_depthwise(const Site& site, const ir::Convolution& sizes);

}  // namespace wootz::cpu

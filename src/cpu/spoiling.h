#pragma once

#include "cpu/kernel.h"

namespace wootz::cpu {

// The kernel itself, unless its primitive is among the names, with commas between, in _WOOTZ_SPOIL. That
// switch lets tests show that `wootz verify` finds a fault: the floats of the kernel's first result are then
// 1% too large, and integers have their last bit wrong.
std::unique_ptr<Kernel> spoil_if_asked(const Site& site, std::unique_ptr<Kernel> kernel);

}  // namespace wootz::cpu

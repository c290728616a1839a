#pragma once

#include "cpu/kernel.h"
#include "ir/backend.h"

// The kernels of loops and branches. `plan` is that of the node's graph, which has its regions' plans.
namespace wootz::cpu {

std::unique_ptr<Kernel> make_scan_loop(const Site& site, const ir::MemoryPlan& plan);
std::unique_ptr<Kernel> make_branch(const Site& site, const ir::MemoryPlan& plan);

// For a product in a loop, whose right operand is packed once for all steps.
bool suits_packed_product(const Site& site);
std::unique_ptr<Kernel> make_packed_product(const Site& site);

}  // namespace wootz::cpu

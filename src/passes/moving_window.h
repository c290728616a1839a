#pragma once

#include <vector>

#include "passes/scan_builder.h"

namespace wootz::passes {

// Adds to a scan's body a slice, or its gradient, whose place changes from step to step, as in `x[:, t]`. It
// becomes a gather or a scatter, with a sequence of ids. `x` is the body's value for the node's first
// operand, and `tables` has the stack of each static one. Throws if the node is anything else, or if the
// slice changes shape.
ir::Value add_moving_window(ir::Builder& outer, ScanBuilder& scan, const ir::Node& node, ir::Value x,
                            const std::vector<Tensor>& tables);

}  // namespace wootz::passes

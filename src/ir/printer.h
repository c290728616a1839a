#pragma once

#include <iosfwd>

#include "ir/graph.h"

namespace wootz::ir {

// One line a node, such as `%3: float32[2,4] = gemm %1 %2 transpose_a=0 transpose_b=1  // dense/MatMul`.
std::ostream& operator<<(std::ostream& stream, const Graph& graph);

}  // namespace wootz::ir

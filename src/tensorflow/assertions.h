#pragma once

#include "tensorflow/respelling.h"

namespace wootz::tensorflow {

// (condition, values...), all static. It fails with its "message", in which each ir::kValueMark stands for a
// value.
inline constexpr const char* kCheckOp = "_WootzCheck";

// Assertions on shapes, which the losses make, as checks that are made while compiling, and split no cluster.
std::vector<Respelling> respell_assertions(const GraphDef& graph);

}  // namespace wootz::tensorflow

#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"

namespace wootz::ir {

// Reverse-mode differentiation of the generic graph that `builder` holds, which it adds to. Given a cotangent
// for each of `outputs`, of its shape, it gives one for each of `inputs`, which may be any values; or
// nothing, for one that the outputs do not vary with. It spells only what those need. Throws kUnsupported,
// naming the op, if one on the way has no gradient.
std::vector<std::optional<Value>> differentiate(Builder& builder, const Values& outputs,
                                                const Values& cotangents, const Values& inputs);

}  // namespace wootz::ir

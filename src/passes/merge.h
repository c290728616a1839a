#pragma once

#include "ir/builder.h"

// For the passes that move a node into the chain that reads it.
namespace wootz::passes {

// A smaller result is still in cache when its chain comes to it.
inline constexpr int64_t kLeastMergedCount = 64 << 10;

// Whether `reader` goes through `value` element by element.
bool streams(const ir::Graph& graph, const ir::Node& reader, ir::Value value);

// Adds a kFused node that holds the producers of `absorbed`, and `reader`, on what their other operands have
// become. It has the first producer's source. Its results are the reader's, and then `kept`.
ir::Values merge(ir::Builder& builder, const ir::Graph& graph, const ir::ValueMap<ir::Value>& mapped,
                 const ir::Values& absorbed, const ir::Node& reader, const ir::Values& kept = {});

}  // namespace wootz::passes

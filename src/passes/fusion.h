#pragma once

#include "ir/graph.h"

// The stages of `fuse`.
namespace wootz::passes {

// Has convolutions, and their gradients, do without padding that was spelled out.
ir::Graph absorb_padding(const ir::Graph& graph);

// Does element-wise work on broadcast values before they are broadcast.
ir::Graph sink_broadcasts(const ir::Graph& graph);

// Puts every element-wise node in a kFused node, with the windows that feed it and the sums that follow it.
ir::Graph form_chains(const ir::Graph& graph);

// Makes each large product the head of the chain that first reads it.
ir::Graph attach_heads(const ir::Graph& graph);

}  // namespace wootz::passes

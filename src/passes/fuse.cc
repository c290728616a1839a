#include "passes/fusion.h"
#include "passes/passes.h"

namespace wootz::passes {

ir::Graph fuse(const ir::Graph& graph) {
  return attach_heads(prune(form_chains(prune(sink_broadcasts(absorb_padding(graph))))));
}

}  // namespace wootz::passes

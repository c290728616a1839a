#include "ir/ops/convolution.h"
#include "passes/fusion.h"
#include "passes/passes.h"

namespace wootz::passes {

ir::Graph fuse(const ir::Graph& graph) {
  const bool convolves = std::ranges::any_of(graph.nodes(), [](const ir::Node& node) {
    return node.is(ir::kConvolution) || node.is(ir::kConvolutionToInput) || node.is(ir::kConvolutionToFilter);
  });
  ir::Graph plain = convolves ? sink_broadcasts(absorb_padding(graph)) : sink_broadcasts(graph);
  return attach_heads(pruned(form_chains(pruned(std::move(plain)))));
}

}  // namespace wootz::passes

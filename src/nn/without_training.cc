#include "ir/ops/training.h"
#include "ir/splice.h"
#include "nn/inference.h"

namespace wootz::nn {

Function without_training(Function function) {
  function.graph = std::make_shared<const ir::Graph>(ir::transform(
      *function.graph, [](ir::Builder&, int, const ir::Node& node) -> std::optional<ir::Values> {
        if (node.is(ir::kByPhase)) return ir::Values{node.operands[1]};
        if (node.is(ir::kAdjust) || node.is(ir::kStopGradient)) return ir::Values{node.operands[0]};
        return std::nullopt;
      }));
  return function;
}

}  // namespace wootz::nn

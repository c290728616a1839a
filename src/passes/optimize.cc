#include <array>

#include "passes/passes.h"

namespace wootz::passes {

ir::Graph optimize(ir::Graph graph, FunctionRef<void(const char* pass, const ir::Graph&)> observe) {
  struct Pass {
    const char* name;
    ir::Graph (*run)(const ir::Graph&);
  };
  // Folding must not meet a dead node's errors, and fusion must not count a dead node as a consumer.
  static constexpr std::array<Pass, 9> kPipeline = {{
      {"prune", prune},
      {"fold", fold},
      {"simplify", simplify},
      {"share", share},
      {"prune", prune},
      {"reroll", reroll},
      {"prune", prune},
      {"fuse", fuse},
      {"prune", prune},
  }};
  for (const Pass& pass : kPipeline) {
    graph = pass.run(graph);
    observe(pass.name, graph);
  }
  return graph;
}

}  // namespace wootz::passes

#include "ir/ops/control.h"
#include "ir/ops/indexing.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/softmax.h"
#include "passes/fusion.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

using Pass = FunctionRef<Graph(const Graph&)>;

bool has(const Graph& graph, const Op& op) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) { return node.is(op); });
}

bool has_regions(const Graph& graph) { return has(graph, kScanLoop) || has(graph, kBranch); }

Graph run_throughout(const Graph& graph, Pass pass);

Graph run_on_regions(const Graph& graph, Pass pass) {
  return rewrite(graph, [&](Builder& builder, const Node& node) -> std::optional<Values> {
    if (control_regions(node).empty()) return std::nullopt;
    Attributes attributes = node.attributes;
    for (const auto& [name, region] : control_regions(node))
      attributes.set({name, std::make_shared<const Graph>(run_throughout(*region, pass))});
    return builder.add_all(*node.op, node.operands, std::move(attributes));
  });
}

Graph run_throughout(const Graph& graph, Pass pass) {
  return has_regions(graph) ? pass(run_on_regions(graph, pass)) : pass(graph);
}

// In a loop a product is not the head of a chain: by itself, it can keep its weights packed.
Graph fuse_chains(const Graph& graph) { return form_chains(pruned(sink_broadcasts(graph))); }

}  // namespace

// Folding must not meet a dead node's errors, and the passes that count consumers must not count a dead one.
Graph optimize(Graph graph, FunctionRef<void(const char* pass, const Graph&)> observe, int threads) {
  const auto run = [&](const char* name, const auto& pass) {
    graph = run_throughout(graph, pass);
    observe(name, graph);
  };
  const auto drop_dead_nodes = [&] {
    graph = pruned(has_regions(graph) ? run_on_regions(graph, &prune) : std::move(graph));
    observe("prune", graph);
  };
  const auto tidy = [&] {
    if (has_regions(graph)) run("trim", &trim);
    drop_dead_nodes();
    run("fold", &fold);
    run("simplify", &simplify);
    run("share", &share);
    drop_dead_nodes();
  };
  tidy();
  if (has(graph, kRecurrent)) run("cut_steps", &cut_steps);
  if (has_regions(graph)) {
    run("hoist", &hoist);
    run("sink", &sink);
    tidy();
  }
  run("reroll", &reroll);
  drop_dead_nodes();
  if (has_regions(graph) && threads > 0)
    run("split_rows", [&](const Graph& stage) { return split_rows(stage, threads); });
  if (has(graph, kSoftmax) || has_regions(graph)) run("fuse_attention", &fuse_attention);
  if (has_regions(graph)) graph = run_on_regions(graph, &fuse_chains);
  graph = fuse(graph);
  observe("fuse", graph);
  drop_dead_nodes();
  if (threads > 0 && has(graph, kScatterAdd)) {
    graph = pruned(attach_scatters(graph));
    observe("attach_scatters", graph);
  }
  run("schedule", &schedule);
  return graph;
}

}  // namespace wootz::passes

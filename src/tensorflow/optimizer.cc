#include "tensorflow/optimizer.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "base/settings.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/cut.h"
#include "tensorflow/respelling.h"

namespace wootz::tensorflow {
namespace {

// These are not work, so the report leaves them out.
bool is_plumbing(const NodeDef& node) {
  static constexpr std::array kOps = {"_Arg", "_DeviceArg",  "_DeviceRetval", "_Retval", "Const", "Identity",
                                      "NoOp", "Placeholder", "VarHandleOp",   "Switch",  "Merge", "Enter",
                                      "Exit", "LoopCond",    "NextIteration"};
  return std::ranges::find(kOps, node.op) != kOps.end();
}

void show(const char* stage, const GraphDef& graph, const std::vector<Verdict>& verdicts) {
  if (!settings::debugging("graphdef")) return;
  std::cerr << "--- " << stage << '\n';
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const NodeDef& node = graph.nodes[id];
    std::cerr << node.name << " = " << node.op;
    for (const Endpoint& input : node.inputs) std::cerr << ' ' << input.node << ':' << input.index;
    for (const std::string& control : node.controls) std::cerr << " ^" << control;
    if (id < verdicts.size() && !verdicts[id].claimed) std::cerr << "  // " << verdicts[id].reason;
    std::cerr << '\n';
  }
}

Optimized compile(const GraphDef& graph, const Demands& demands) {
  const Survey survey(graph, demands);
  std::vector<Verdict> verdicts = judge(survey);
  const std::vector<Cluster> clusters = form_clusters(survey, verdicts);
  show("given", graph, verdicts);

  Optimized optimized;
  for (size_t id = 0; id < verdicts.size(); ++id) {
    const NodeDef& node = graph.nodes[id];
    if (!verdicts[id].claimed && !is_plumbing(node)) ++optimized.left[{node.op, verdicts[id].reason}];
  }
  if (!clusters.empty()) {
    const GraphDef result{cut(survey, verdicts, clusters), graph.other_fields};
    show("cut", result, {});
    optimized.graph = result.serialize();
  }
  return optimized;
}

}  // namespace

Optimized optimize(std::string_view graph_def, const Demands& demands) {
  const GraphDef graph = GraphDef::parse(graph_def);
  // Grappler runs twice, so we see our own output.
  if (!is_placed(graph) || std::ranges::count(graph.nodes, kClusterOp, &NodeDef::op) > 0) return {};

  for (std::vector<Respelling> respellings = find_respellings(graph, demands); !respellings.empty();) {
    Optimized optimized = compile(respell(graph, respellings), demands);
    if (!optimized.graph) break;
    if (!drop_unclaimed(respellings, GraphDef::parse(*optimized.graph))) return optimized;
  }
  return compile(graph, demands);
}

}  // namespace wootz::tensorflow

#include "tensorflow/optimizer.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "base/settings.h"
#include "tensorflow/accumulators.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/cut.h"
#include "tensorflow/feedback.h"
#include "tensorflow/importer.h"
#include "tensorflow/raising.h"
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

// Gives whether there was a raised loop or branch that is not claimed.
bool refuse_unclaimed(const GraphDef& graph, const std::vector<Verdict>& verdicts, Refusals& refusals) {
  const size_t before = refusals.size();
  for (size_t id = 0; id < verdicts.size(); ++id) {
    if (!verdicts[id].claimed && graph.nodes[id].is_any({kLoopOp, kBranchOp}))
      refusals.emplace(graph.nodes[id].name, verdicts[id].reason);
  }
  return refusals.size() > before;
}

// A branch that stays costs next to nothing, as clusters form in its ways. A loop is worth a line.
Optimized::Left count_left(const GraphDef& graph, const std::vector<Verdict>& verdicts,
                           const Refusals& refusals) {
  Optimized::Left left;
  for (size_t id = 0; id < verdicts.size(); ++id) {
    const NodeDef& node = graph.nodes[id];
    if (!verdicts[id].claimed && !is_plumbing(node)) ++left[{node.op, verdicts[id].reason}];
  }
  for (const auto& [name, reason] : refusals) {
    if (!is_branch_name(name)) ++left[{"While", reason}];
  }
  return left;
}

Optimized compile(const GraphDef& graph, const Demands& demands) {
  // Whether a loop can be claimed shows only once it is raised. If not, all starts again without it.
  for (Refusals refusals;;) {
    const GraphDef raised{.nodes = raise(graph.nodes, demands, refusals)};
    const Survey survey(raised, demands);
    std::vector<Verdict> verdicts = judge(survey);
    if (refuse_unclaimed(raised, verdicts, refusals)) continue;
    const std::vector<Cluster> clusters = form_clusters(survey, verdicts);
    show("given", raised, verdicts);

    Optimized optimized{.left = count_left(raised, verdicts, refusals)};
    if (!clusters.empty()) {
      GraphDef result{cut(survey, verdicts, clusters), graph.other_fields};
      mark_feedback(result, demands.may_defer);
      show("cut", result, {});
      optimized.graph = result.serialize();
    }
    return optimized;
  }
}

}  // namespace

Optimized optimize(std::string_view graph_def, const Demands& demands) {
  const GraphDef graph = without_accumulators(GraphDef::parse(graph_def));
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

#include "tensorflow/clustering.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "tensorflow/assertions.h"
#include "tensorflow/importer.h"

namespace wootz::tensorflow {
namespace {

// The claimed nodes, by level, device and scope.
using Groups = std::map<std::tuple<int, std::string_view, int>, Cluster>;

// A call of the engine costs about as much as this many of TensorFlow's ops on small tensors.
constexpr int kMinWorkingOps = 4;

// In a loop or a branch, it also costs the nodes that keep it there.
constexpr int kMinConditionalOps = 12;

// Levels never fall along an edge, and rise along each that leaves the claimed nodes of a device and scope.
// So the claimed nodes of one level, device and scope can merge without making a cycle.
class Levels {
 public:
  Levels(const Survey& survey, const std::vector<Verdict>& verdicts)
      : topology_(survey.topology),
        scopes_(survey.liveness.scopes),
        verdicts_(verdicts),
        levels_(topology_.size()) {
    start_early();
    delay_preparations();
  }

  int operator[](int node) const { return levels_[node]; }

 private:
  int rise(int before, int after) const {
    const bool together = verdicts_[after].claimed && scopes_[before] == scopes_[after] &&
                          topology_.node(before).device == topology_.node(after).device;
    return verdicts_[before].claimed && !together ? 1 : 0;
  }

  void start_early() {
    for (const int id : topology_.order()) {
      for (const int before : topology_.predecessors(id)) {
        levels_[id] = std::max(levels_[id], levels_[before] + rise(before, id));
      }
    }
  }

  // Work on variables, shapes and constants alone, such as an optimizer's decay of its moments, could all run
  // first. It joins its consumers instead, so that its results are fused and not handed over.
  void delay_preparations() {
    constexpr int kNone = std::numeric_limits<int>::max();
    const std::vector<bool> prepares = find_preparations();
    std::vector<int> first_use(topology_.size(), kNone);  // By claimed work.
    for (const int id : topology_.reverse_order()) {
      if (prepares[id] && first_use[id] != kNone) {
        levels_[id] = first_use[id];
        for (const int after : topology_.successors(id)) {
          levels_[id] = std::min(levels_[id], levels_[after] - rise(id, after));
        }
      }
      if (!verdicts_[id].claimed) continue;
      const int use = verdicts_[id].works ? levels_[id] : first_use[id];
      for (const Port input : topology_.inputs(id))
        first_use[input.node] = std::min(first_use[input.node], use);
    }
  }

  std::vector<bool> find_preparations() const {
    std::vector<bool> prepares(topology_.size());
    const auto is_prepared = [&](Port input) {
      return prepares[input.node] || verdicts_[input.node].is_static;
    };
    for (const int id : topology_.order()) {
      prepares[id] = verdicts_[id].claimed && (access_of(topology_.node(id)) == Access::kRead ||
                                               std::ranges::all_of(topology_.inputs(id), is_prepared));
    }
    return prepares;
  }

  const Topology& topology_;
  const std::vector<int>& scopes_;
  const std::vector<Verdict>& verdicts_;
  std::vector<int> levels_;
};

// One call of these is much work, or is more than TensorFlow can run.
bool is_weighty(const NodeDef& node, const Verdict& verdict) {
  return node.op.starts_with("WootzRecurrent") || is_convolution(node) || node.is_any({kLoopOp, kBranchOp}) ||
         verdict.has_list();
}

// Grappler drops an op whose outputs nothing reads, and the checks in it would go too. Gives the groups whose
// work is read outside them, or written to a variable.
std::set<const Cluster*> find_read_groups(const Topology& topology, const std::vector<Verdict>& verdicts,
                                          const Groups& groups) {
  std::vector<const Cluster*> homes(topology.size());
  for (const auto& [key, group] : groups) {
    for (const int id : group) homes[id] = &group;
  }
  std::vector<bool> is_computed(topology.size());
  std::set<const Cluster*> read;
  for (const int id : topology.order()) {
    is_computed[id] = homes[id] != nullptr && verdicts[id].works;
    for (const Port input : topology.inputs(id)) {
      if (!is_computed[input.node]) continue;
      const Cluster* home = homes[input.node];
      if (home == homes[id]) is_computed[id] = true;
      if (home != homes[id] || is_write(access_of(topology.node(id)))) read.insert(home);
    }
  }
  return read;
}

// The steps of a loop that stays, and pushes or pops for a gradient, overlap. That gains more than clusters
// do.
std::set<int> find_overlapping_scopes(const Survey& survey, const std::vector<Verdict>& verdicts) {
  std::set<int> scopes;
  for (const int id : survey.topology.order()) {
    if (!verdicts[id].claimed && survey.topology.node(id).is_any({"TensorListPushBack", "TensorListPopBack"}))
      scopes.insert(survey.liveness.scopes[id]);
  }
  scopes.erase(Liveness::kAlways);
  return scopes;
}

bool pays(const Survey& survey, const std::vector<Verdict>& verdicts, const Cluster& cluster, bool overlaps) {
  if (std::ranges::any_of(cluster,
                          [&](int id) { return is_weighty(survey.topology.node(id), verdicts[id]); }))
    return true;
  const int least =
      survey.liveness.scopes[cluster[0]] == Liveness::kAlways ? kMinWorkingOps : kMinConditionalOps;
  return !overlaps && std::ranges::count_if(cluster, [&](int id) { return verdicts[id].works; }) >= least;
}

}  // namespace

bool is_convolution(const NodeDef& node) { return node.mentions_any({"Conv2D", "DepthwiseConv"}); }

std::vector<Cluster> form_clusters(const Survey& survey, std::vector<Verdict>& verdicts) {
  const Topology& topology = survey.topology;
  const Levels levels(survey, verdicts);
  Groups groups;
  for (const int id : topology.order()) {
    if (verdicts[id].claimed)
      groups[{levels[id], topology.node(id).device, survey.liveness.scopes[id]}].push_back(id);
  }
  const std::set<int> overlapping = find_overlapping_scopes(survey, verdicts);
  const std::set<const Cluster*> read = find_read_groups(topology, verdicts, groups);
  std::vector<Cluster> clusters;
  for (auto& [key, group] : groups) {
    const bool overlaps = overlapping.contains(survey.liveness.scopes[group[0]]);
    // A check that is left shows in the result, and the graph is then compiled again with its assertion.
    if (!read.contains(&group)) {
      const auto is_check = [&](int id) { return topology.node(id).op == kCheckOp; };
      for (const int id : group) verdicts[id].claimed = !is_check(id);
      std::erase_if(group, is_check);
    }
    if (!group.empty() && pays(survey, verdicts, group, overlaps)) {
      clusters.push_back(std::move(group));
      continue;
    }
    for (const int id : group)
      verdicts[id] = {.reason = overlaps ? "it is in a loop that stays, whose steps TensorFlow overlaps"
                                         : "too few ops around it could be compiled with it"};
  }
  return clusters;
}

}  // namespace wootz::tensorflow

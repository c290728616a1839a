#include "tensorflow/objections.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include "base/text.h"

namespace wootz::tensorflow {
namespace {

// tf.data shows itself only in how it names a function's arguments. Its elements often differ in shape, and
// compiling for one costs more than a few small ops do. A function that applies a model is worth it.
bool prepares_data(const Topology& topology) {
  const int first = topology.id_of("args_0");
  if (first < 0 || topology.node(first).op != "_Arg") return false;
  return std::ranges::none_of(topology.order(), [&](int id) {
    return topology.node(id).mentions_any({"Variable", "MatMul"});
  });
}

// The predicates of the branches that a node is in, each with the way that it takes.
using Guards = std::set<std::pair<Port, int>>;

std::vector<Guards> find_guards(const Topology& topology) {
  std::vector<Guards> guards(topology.size());
  for (const int id : topology.order()) {
    if (topology.node(id).op == "Merge") continue;  // Knowing of fewer guards is safe.
    for (const int before : topology.predecessors(id))
      guards[id].insert(guards[before].begin(), guards[before].end());
    for (const Port input : topology.inputs(id)) {
      if (topology.node(input.node).op != "Switch") continue;
      // A loop takes both its ways.
      const Port predicate = topology.inputs(input.node).at(1);
      if (topology.node(predicate.node).op != "LoopCond") guards[id].emplace(predicate, input.index);
    }
  }
  return guards;
}

// Whether each of the nodes, which are in the topology's order, waits for the one before it.
bool form_a_chain(const Topology& topology, const std::vector<int>& nodes) {
  std::vector<size_t> awaited(topology.size());  // How many of them a node is, or waits for.
  size_t seen = 0;
  for (const int id : topology.order()) {
    for (const int before : topology.predecessors(id)) awaited[id] = std::max(awaited[id], awaited[before]);
    if (seen == nodes.size() || id != nodes[seen]) continue;
    if (awaited[id] < seen) return false;
    awaited[id] = ++seen;
  }
  return true;
}

// A cluster can make one collective wait for another, and a peer may need them the other way round. That
// cannot happen where of any two that both run, one already waits for the other, as with tf.distribute's:
// clusters make no cycle, so every wait that they add follows that order.
bool collectives_are_in_order(const Topology& topology) {
  std::vector<int> collectives;
  std::ranges::copy_if(topology.order(), std::back_inserter(collectives),
                       [&](int id) { return topology.node(id).mentions_any({"Collective"}); });
  if (form_a_chain(topology, collectives)) return true;
  const std::vector<Guards> guards = find_guards(topology);
  for (auto first = collectives.begin(); first != collectives.end(); ++first) {
    std::vector<bool> waits(topology.size());
    waits[*first] = true;
    for (const int id : topology.order()) {
      for (const int before : topology.predecessors(id)) waits[id] = waits[id] || waits[before];
    }
    const auto is_safe = [&](int later) {
      return waits[later] || std::ranges::any_of(guards[*first], [&](const std::pair<Port, int>& guard) {
               return guards[later].contains({guard.first, 1 - guard.second});
             });
    };
    if (!std::all_of(first, collectives.end(), is_safe)) return false;
  }
  return true;
}

}  // namespace

std::string find_objection(const Topology& topology) {
  for (int id = 0; id < topology.size(); ++id) {
    const NodeDef& node = topology.node(id);
    if (node.device.find("/device:CPU:") == std::string::npos) return "the graph has work on another device";
    // A cluster waits for all its inputs, so it could make one of these wait for what waits for it.
    if (node.mentions_any({"Queue", "Stage", "Unstage", "Barrier", "Mutex", "Accumulator"}) ||
        node.is_any({"Send", "Recv", "_Send", "_Recv", "_HostSend", "_HostRecv"})) {
      return text("the graph has an op that may block, ", node.op);
    }
    if (node.is_any({"Variable", "VariableV2", "TemporaryVariable"})) {
      return "the graph has reference variables, which change in place";
    }
    if (node.op == "_ScopedAllocator") return "the graph's ops must write into a collective's buffer";
  }
  if (!collectives_are_in_order(topology)) return "the graph has collectives that run in no order";
  return prepares_data(topology) ? "the graph looks like a function of a tf.data pipeline" : "";
}

}  // namespace wootz::tensorflow

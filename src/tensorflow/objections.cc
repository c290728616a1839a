#include "tensorflow/objections.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "base/text.h"

namespace wootz::tensorflow {
namespace {

using Names = std::initializer_list<std::string_view>;

bool mentions_any(const NodeDef& node, Names words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return node.op.find(word) != std::string::npos; });
}

// tf.data shows itself only in how it names a function's arguments. Its elements often differ in shape, and
// compiling for one costs more than a few small ops do. A function that applies a model is worth it.
bool prepares_data(const Topology& topology) {
  const int first = topology.id_of("args_0");
  if (first < 0 || topology.node(first).op != "_Arg") return false;
  return std::ranges::none_of(topology.order(), [&](int id) {
    return mentions_any(topology.node(id), {"Variable", "MatMul"});
  });
}

// A cluster can make one collective wait for another, and a peer may need them the other way round. That
// cannot happen where each already waits for the one before, as tf.distribute's do: clusters make no cycle,
// so every wait that they add follows that order.
bool collectives_are_in_order(const Topology& topology) {
  std::vector<int> latest(topology.size());  // The number of the last collective that a node waits for.
  int count = 0;
  for (const int id : topology.order()) {
    for (const int before : topology.predecessors(id)) latest[id] = std::max(latest[id], latest[before]);
    if (!mentions_any(topology.node(id), {"Collective"})) continue;
    if (latest[id] != count) return false;
    latest[id] = ++count;
  }
  return true;
}

}  // namespace

std::string find_objection(const Topology& topology) {
  for (int id = 0; id < topology.size(); ++id) {
    const NodeDef& node = topology.node(id);
    if (node.device.find("/device:CPU:") == std::string::npos) return "the graph has work on another device";
    // A cluster waits for all its inputs, so it could make one of these wait for what waits for it.
    if (mentions_any(node, {"Queue", "Stage", "Unstage", "Barrier", "Mutex", "Accumulator"}) ||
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

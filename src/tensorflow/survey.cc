#include "tensorflow/survey.h"

#include <algorithm>

namespace wootz::tensorflow {
namespace {

// Grappler does not say what is fed: any preserved node may be. One that is also fetched is taken to be fed
// only if it could not run otherwise, for want of a placeholder's value.
std::vector<bool> find_needed(const Topology& topology, const std::vector<bool>& preserved,
                              const std::vector<bool>& fetched) {
  std::vector<bool> starved(topology.size());
  for (const int id : topology.order()) {
    const std::string& op = topology.node(id).op;
    starved[id] = (op == "Placeholder" || op == "PlaceholderV2") && !preserved[id];
    for (const int before : topology.predecessors(id)) {
      if (starved[before] && !preserved[before]) starved[id] = true;
    }
  }
  std::vector<bool> needed = fetched;
  for (const int id : topology.reverse_order()) {
    if (!needed[id] || starved[id] || (preserved[id] && !fetched[id])) continue;
    for (const int before : topology.predecessors(id)) needed[before] = true;
  }
  return needed;
}

// After Grappler, a session may lead a fetched tensor into a placeholder: so tf-keras feeds tensors to a
// model. These put what is fetched, and needs no placeholder, before them all, so that no cluster closes a
// cycle.
std::vector<std::pair<int, int>> find_possible_connections(const Topology& topology,
                                                           const std::vector<bool>& fetched) {
  std::vector<int> placeholders, sources;
  std::vector<bool> is_fed(topology.size());
  for (const int id : topology.order()) {
    if (topology.node(id).op.starts_with("Placeholder")) placeholders.push_back(id);
    is_fed[id] =
        topology.node(id).op.starts_with("Placeholder") ||
        std::ranges::any_of(topology.predecessors(id), [&](int before) -> bool { return is_fed[before]; });
    if (fetched[id] && !is_fed[id]) sources.push_back(id);
  }
  std::vector<std::pair<int, int>> orderings;
  if (sources.empty() || placeholders.empty()) return orderings;
  // The first placeholder is a hub, which keeps the count of edges linear.
  for (const int source : sources) orderings.emplace_back(source, placeholders[0]);
  for (size_t i = 1; i < placeholders.size(); ++i) orderings.emplace_back(placeholders[0], placeholders[i]);
  return orderings;
}

}  // namespace

std::vector<bool> mark_named(const Topology& topology, const std::vector<std::string>& names) {
  std::vector<bool> marked(topology.size());
  for (const std::string_view name : names) {
    if (const int id = topology.id_of(name.substr(0, name.rfind(':'))); id >= 0) marked[id] = true;
  }
  return marked;
}

Survey::Survey(const GraphDef& graph, const Demands& demands)
    : topology(graph),
      variables(topology),
      is_function(std::ranges::any_of(
          graph.nodes, [](const NodeDef& node) { return node.op == "_Arg" || node.op == "_Retval"; })),
      may_defer(demands.may_defer),
      preserved(mark_named(topology, demands.preserved)),
      liveness(find_liveness(topology)) {
  topology.imply(find_loop_orderings(topology));
  needed = is_function ? std::vector<bool>(topology.size(), true)
                       : find_needed(topology, preserved, mark_named(topology, demands.fetched));
  if (!is_function)
    topology.imply(find_possible_connections(topology, mark_named(topology, demands.fetched)));
}

bool Survey::is_small_constant(int node) const {
  constexpr int64_t kMaxCopiedCount = 1024;
  const NodeDef& constant = topology.node(node);
  return constant.op == "Const" && !is_exposed(node) && find_dtype(constant.at("dtype").type()) &&
         constant.at("value").tensor_shape().count() <= kMaxCopiedCount;
}

}  // namespace wootz::tensorflow

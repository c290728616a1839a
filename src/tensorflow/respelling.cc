#include "tensorflow/respelling.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "tensorflow/assertions.h"

namespace wootz::tensorflow {

std::vector<Respelling> find_respellings(const GraphDef& graph, const Demands& demands) {
  std::vector<Respelling> found = spell_out_updates(graph);
  std::ranges::move(respell_table_rows(graph, demands), std::back_inserter(found));
  std::ranges::move(respell_assertions(graph), std::back_inserter(found));
  return found;
}

GraphDef respell(const GraphDef& graph, const std::vector<Respelling>& respellings) {
  std::unordered_map<std::string_view, const std::vector<NodeDef>*> replacements;
  for (const Respelling& respelling : respellings) {
    for (const auto& [name, nodes] : respelling.replacements) replacements[name] = &nodes;
  }
  GraphDef respelled = {.other_fields = graph.other_fields};
  for (const NodeDef& node : graph.nodes) {
    if (const auto found = replacements.find(node.name); found != replacements.end()) {
      std::ranges::copy(*found->second, std::back_inserter(respelled.nodes));
    } else {
      respelled.nodes.push_back(node);
    }
  }
  return respelled;
}

bool drop_unclaimed(std::vector<Respelling>& respellings, const GraphDef& result) {
  std::unordered_set<std::string_view> left;
  for (const NodeDef& node : result.nodes) left.insert(node.name);
  return std::erase_if(respellings, [&](const Respelling& tried) { return left.contains(tried.witness); }) >
         0;
}

}  // namespace wootz::tensorflow

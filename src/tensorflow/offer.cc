#include "tensorflow/offer.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace wootz::tensorflow {
namespace {

std::string_view& offered() {
  thread_local std::string_view bytes;
  return bytes;
}

}  // namespace

void offer_graph(std::string_view graph_def) noexcept { offered() = graph_def; }

std::optional<std::string> take_offered_graph(std::string_view given, const Demands& demands) {
  // A session's own graph is the first that Grappler shows.
  const std::string_view bytes = std::exchange(offered(), {});
  if (bytes.empty()) return std::nullopt;
  const GraphDef original = GraphDef::parse(given);
  if (original.nodes.empty() || !is_placed(original)) return std::nullopt;
  const std::string& device = original.nodes[0].device;
  const auto is_there = [&](const NodeDef& node) { return node.device == device; };
  if (device.find("/device:CPU:") == std::string::npos || !std::ranges::all_of(original.nodes, is_there)) {
    return std::nullopt;
  }

  GraphDef copy = GraphDef::parse(bytes);
  std::unordered_set<std::string_view> names;
  for (NodeDef& node : copy.nodes) {
    node.device = device;
    names.insert(node.name);
  }
  const auto is_kept = [&](std::string_view name) { return names.contains(name.substr(0, name.rfind(':'))); };
  if (demands.fetched.empty() || !std::ranges::all_of(demands.preserved, is_kept)) return std::nullopt;
  return copy.serialize();
}

}  // namespace wootz::tensorflow

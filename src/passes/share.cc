#include <string_view>
#include <unordered_map>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

size_t hash_of(const Node& node) {
  size_t hash = std::hash<const Op*>{}(node.op);
  const auto mix = [&](size_t part) { hash = hash * 1000003 + part; };
  for (const Value operand : node.operands) mix(operand.node * size_t{64} + operand.index);
  for (const Attributes::Entry& entry : node.attributes.entries()) {
    if (const auto* number = std::get_if<int64_t>(&entry.value)) mix(*number);
    if (const auto* tensor = std::get_if<Tensor>(&entry.value)) {
      constexpr int64_t kHashedBytes = 64;
      mix(std::hash<std::string_view>{}(
          {tensor->data<char>(), static_cast<size_t>(std::min(tensor->bytes(), kHashedBytes))}));
    }
  }
  return hash;
}

}  // namespace

Graph share(const Graph& graph) {
  std::unordered_multimap<size_t, Values> made;
  return rewrite(graph, [&](Builder& builder, const Node& node) -> std::optional<Values> {
    const size_t hash = hash_of(node);
    for (auto [candidate, last] = made.equal_range(hash); candidate != last; ++candidate) {
      const Node& twin = builder.graph().producer(candidate->second[0]);
      if (twin.op == node.op && twin.operands == node.operands && twin.attributes == node.attributes) {
        return candidate->second;
      }
    }
    return made.emplace(hash, copy_node(builder, node, node.operands))->second;
  });
}

}  // namespace wootz::passes

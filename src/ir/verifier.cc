#include "ir/verifier.h"

#include "base/error.h"
#include "ir/op.h"

namespace wootz::ir {
namespace {

bool is_made_before(const Graph& graph, Value value, int limit) {
  return 0 <= value.node && value.node < limit && 0 <= value.index &&
         value.index < std::ssize(graph.producer(value).results);
}

void verify_node(const Graph& graph, int id) {
  const Node& node = graph.node(id);
  for (const Value operand : node.operands) {
    require(is_made_before(graph, operand, id), "it uses a value that is not made before it");
  }
  require(node.op->is_primitive() || !graph.is_fixed(), "a fixed graph has only primitives");
  require(infer_types(graph, node) == node.results, "its result types do not follow from its operands");
  for (const Attributes::Entry& entry : node.attributes.entries()) {
    if (const auto* region = std::get_if<Region>(&entry.value)) verify(**region);
  }
}

}  // namespace

void verify(const Graph& graph) {
  Values inputs;
  for (int id = 0; id < graph.size(); ++id) {
    try {
      verify_node(graph, id);
    } catch (const Error& error) {
      throw error.within(text("node ", id, ", ", graph.node(id).label()));
    }
    if (graph.node(id).is(kInput)) inputs.push_back({id, 0});
  }
  require(inputs == graph.inputs(), "the graph's inputs are not its input nodes");
  for (const Value output : graph.outputs()) {
    require(is_made_before(graph, output, graph.size()), "an output is not a value of the graph");
  }
}

}  // namespace wootz::ir

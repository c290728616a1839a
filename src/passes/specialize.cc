#include "base/error.h"
#include "passes/lowering.h"
#include "passes/passes.h"

namespace wootz::passes {

using namespace ir;

namespace {

Graph lower_for(const Graph& graph, Operands inputs, bool rolls) {
  const std::vector<bool> is_static = find_static_inputs(graph);
  Builder builder(Graph::Kind::kFixed);
  Symbols symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs()[i];
    require(inputs[i].dtype() == graph.dtype(input), "input ", i, " is ", inputs[i].dtype(), ", but must be ",
            graph.dtype(input));
    builder.set_source(graph.producer(input).source);
    const Value value = builder.input({inputs[i].dtype(), inputs[i].shape()});
    symbols.emplace_back(is_static[i] ? builder.constant(inputs[i].clone()) : value);
  }
  Values outputs;
  for (const Symbol& output : Lowerer(builder, rolls).lower(graph, symbols)) {
    require(std::holds_alternative<Value>(output), "a graph cannot give a list");
    outputs.push_back(std::get<Value>(output));
  }
  return std::move(builder).finish(outputs);
}

}  // namespace

Graph specialize(const Graph& graph, Operands inputs) {
  require(inputs.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(), " inputs, not ",
          inputs.size());
  try {
    return lower_for(graph, inputs, true);
  } catch (const Error& error) {
    // A scan may hide a value that turns out to decide a shape.
    if (error.code() != ErrorCode::kUnsupported) throw;
    return lower_for(graph, inputs, false);
  }
}

}  // namespace wootz::passes

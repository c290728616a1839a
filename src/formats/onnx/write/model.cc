#include "formats/onnx/write/model.h"

#include "formats/onnx/write/finishing.h"
#include "formats/onnx/write/rules.h"
#include "ir/ops/convolution.h"
#include "ir/ops/layout.h"
#include "ir/splice.h"
#include "ir/term.h"
#include "nn/inference.h"
#include "nn/ops.h"
#include "nn/shape_probes.h"

namespace wootz::formats::onnx::writing {
namespace {

// `source` takes what the snapshot's own function does.
Graph translate_function(const nn::Snapshot& snapshot, const ir::Graph& source) {
  Graph graph;
  Values inputs;
  for (const nn::Port& port : snapshot.forward.inputs) {
    Sizes shape;
    for (const int64_t size : port.shape) shape.push_back(size == nn::kAny ? Size::unknown() : size);
    inputs.push_back(graph.input({.dtype = port.dtype, .shape = shape, .name = port.name}));
  }
  for (const int64_t number : snapshot.forward.weights)
    inputs.push_back(graph.constant(snapshot.weights[number].value, snapshot.weights[number].name));
  // Only draws need the seed, and they are refused. As a constant, it would have them made once for all.
  inputs.push_back(graph.value_of(graph.add_slot({DType::kInt64, {2}})));
  for (const Value& output : translate(graph, source, inputs))
    graph.bodies[Graph::kMain].outputs.push_back(output.plain().slot);
  if (ir::count_uses(source)[source.inputs().back()] > 0) refuse("\n  it reads the seed of its random draws");
  return graph;
}

// The engine finds a convolution's groups by its channels, but ONNX must be told them. Where the shapes lead
// to those only by arithmetic on open sizes, probes find them, and a reshape states them. Were the probes
// misled, that reshape would fail.
ir::Graph with_stated_channels(const nn::Function& function, const std::vector<Shape>& weights) {
  const ir::Graph& source = *function.graph;
  nn::ShapeProbes probes(source);
  auto input = source.inputs().begin();
  for (const nn::Port& port : function.inputs) probes.declare(*input++, port.shape);
  for (const Shape& shape : weights) probes.declare(*input++, shape);
  probes.declare(*input, {2});
  return ir::transform(
      source, [&](ir::Builder& builder, int id, const ir::Node& node) -> std::optional<ir::Values> {
        if (!node.is(ir::kConvolve)) return std::nullopt;
        int64_t channels = nn::kAny;
        try {
          channels = probes.shape(source.node(id).operands[0]).back();
        } catch (const Error&) {
          return std::nullopt;  // No stand-ins suit this model.
        }
        if (channels == nn::kAny) return std::nullopt;
        const ir::Term x = {&builder, node.operands[0]};
        const ir::Term shape =
            ir::concatenate({nn::slice(ir::shape_of(x), 0, 0, 3, 1), x.indices({channels})}, 0);
        const ir::Value stated = ir::call(ir::kReshape, {x, shape}).value;
        return builder.add_all(ir::kConvolve, {stated, node.operands[1]}, node.attributes);
      });
}

}  // namespace

Graph graph_of(const nn::Snapshot& snapshot) {
  std::vector<Shape> weights;
  for (const int64_t number : snapshot.forward.weights)
    weights.push_back(snapshot.weights[number].value.shape());
  const nn::Function function =
      nn::fold_norms(nn::without_training(snapshot.forward), weights, snapshot.precision);
  Graph graph;
  try {
    graph = translate_function(snapshot, *function.graph);
    if (graph.has_open_channels)
      graph = translate_function(snapshot, with_stated_channels(function, weights));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    refuse("this model cannot be written as ONNX, but can as .wootz:", error.what());
  }
  absorb_biases(graph, snapshot.precision);
  if (snapshot.precision.has_halves) halve(graph, snapshot.precision);
  assign_names(graph, function.outputs);
  return graph;
}

}  // namespace wootz::formats::onnx::writing

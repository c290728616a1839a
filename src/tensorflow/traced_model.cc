#include "tensorflow/traced_model.h"

#include <map>

#include "base/error.h"
#include "ir/splice.h"
#include "nn/shape_probes.h"
#include "tensorflow/importer.h"
#include "tensorflow/topology.h"

namespace wootz::tensorflow {
namespace {

// For each op and reason, the first layer that has it.
using Lacks = std::map<std::string, std::string>;

void try_alone(const Topology& topology, int id) {
  const NodeDef& node = topology.node(id);
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  const ir::DTypes dtypes = input_dtypes(node);
  ir::Values inputs;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const NodeDef& producer = topology.node(topology.inputs(id)[i].node);
    inputs.push_back(producer.op == "Const" ? import_node(builder, producer, {})[0]
                                            : builder.input({dtypes[i]}));
  }
  import_node(builder, node, inputs);
}

void find_lacks(const GraphDef& function, Lacks& lacks) {
  const Topology topology(function);
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    if (node.is_any({"_Arg", "_Retval", "Const"})) continue;
    const std::string layer(node.or_zero(kLayerMark).string());
    if (node.is_any({kLoopOp, kBranchOp})) {
      for (const char* name : kFunctionAttributes)
        find_lacks(GraphDef::parse(node.or_zero(name).string()), lacks);
    } else if (!has_rule(node.op)) {
      lacks.emplace(node.op, layer);
    } else {
      try {
        try_alone(topology, id);
      } catch (const Error& error) {
        lacks.emplace(text(node.op, " [", error.what(), ']'), layer);
      }
    }
  }
}

void require_all_ops(const GraphDef& function) {
  Lacks lacks;
  find_lacks(function, lacks);
  std::string list;
  for (const auto& [op, layer] : lacks) list += text(list.empty() ? "" : ", ", op, " in '", layer, "'");
  if (!lacks.empty()) fail(ErrorCode::kUnsupported, "it has ops that Wootz lacks: ", list);
}

std::map<int64_t, const NodeDef*> numbered(const GraphDef& function, std::string_view op) {
  std::map<int64_t, const NodeDef*> nodes;
  for (const NodeDef& node : function.nodes) {
    if (node.op == op) nodes.emplace(node.at("index").integer(), &node);
  }
  return nodes;
}

ir::Graph with_seed(const ir::Graph& graph) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  ir::Values inputs;
  for (const ir::Value input : graph.inputs()) {
    builder.set_source(graph.producer(input).source);
    inputs.push_back(builder.input({graph.dtype(input)}));
  }
  builder.set_source("");
  builder.input({DType::kInt64});
  ir::Values outputs = ir::splice(builder, graph, inputs);
  return std::move(builder).finish(std::move(outputs));
}

// For an output of which TensorFlow knows not even the rank.
Shape probe(const nn::Snapshot& model, ir::Value output) {
  const ir::Graph& graph = *model.forward.graph;
  nn::ShapeProbes probes(graph);
  size_t next = 0;
  for (const nn::Port& input : model.forward.inputs) probes.declare(graph.inputs()[next++], input.shape);
  for (const nn::Snapshot::Weight& weight : model.weights)
    probes.declare(graph.inputs()[next++], weight.value.shape());
  return probes.shape(output);
}

}  // namespace

nn::Snapshot import_model(const GraphDef& function, const std::vector<Tensor>& weights) {
  require_shallow(function);
  require_all_ops(function);
  nn::Snapshot model;
  model.forward.graph = std::make_shared<const ir::Graph>(with_seed(import_function(function)));
  const ir::Graph& graph = *model.forward.graph;

  for (const ir::Values& ports : {graph.inputs(), graph.outputs()}) {
    for (const ir::Value port : ports)
      require(graph.dtype(port) != DType::kList, "a model cannot take or give a list of tensors");
  }

  const auto arguments = numbered(function, "_Arg");
  const int64_t input_count = std::ssize(arguments) - std::ssize(weights);
  require(input_count >= 0, "there are more weights than arguments");
  for (const auto& [index, node] : arguments) {
    const std::string name(node->at("port").string());
    if (index < input_count) {
      const std::optional<Shape> shape = node->at("shape").shape();
      require(shape.has_value(), "it does not say how many axes the input '", name, "' has");
      model.forward.inputs.push_back({name, graph.dtype(graph.inputs()[index]), *shape});
    } else {
      model.forward.weights.push_back(index - input_count);
      model.weights.push_back({name, weights[index - input_count].clone(),
                               !node->or_zero("untrainable").flag(), node->or_zero("frozen").flag()});
    }
  }
  for (const auto& [index, node] : numbered(function, "_Retval")) {
    const ir::Value output = graph.outputs()[index];
    const std::optional<Shape> shape = node->at("shape").shape();
    model.forward.outputs.push_back(
        {std::string(node->at("port").string()), graph.dtype(output), shape ? *shape : probe(model, output)});
  }
  model.check();
  return model;
}

}  // namespace wootz::tensorflow

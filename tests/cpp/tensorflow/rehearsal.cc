#include "tensorflow/rehearsal.h"

#include <gtest/gtest.h>

#include <map>

#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "ir/splice.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "runtime/device.h"
#include "runtime/program.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/topology.h"

namespace wootz::tensorflow {
namespace {

using namespace ir;

constexpr int64_t kMostSteps = 8;
constexpr int64_t kMostElements = 1 << 16;

Graph with_short_loops(const Graph& graph);

// A loop's condition or body, with a count of the steps as its first state.
Region counted(const Node& loop, const char* name) {
  const Graph region = with_short_loops(*loop.attributes.get<Region>(name));
  Builder b(Graph::Kind::kGeneric);
  const Value count = b.input({DType::kInt64});
  Values inputs;
  for (const Value input : region.inputs()) inputs.push_back(b.input({region.dtype(input)}));
  Values outputs = splice(b, region, inputs);
  if (name == std::string_view("body")) {
    outputs.insert(outputs.begin(), apply(b, Function::kAdd, {count, b.index(1)}));
  } else {
    outputs = {
        apply(b, Function::kAnd, {outputs[0], apply(b, Function::kLess, {count, b.index(kMostSteps)})})};
  }
  return std::make_shared<const Graph>(std::move(b).finish(outputs));
}

// The engine refuses a loop without end, but only after millions of steps.
Graph with_short_loops(const Graph& graph) {
  const auto has_region = [](const Node& node) { return node.is(kLoop) || node.is(kBranch); };
  if (std::ranges::none_of(graph.nodes(), has_region)) return graph;
  return transform(graph, [&](Builder& b, int, const Node& node) -> std::optional<Values> {
    if (!has_region(node)) return std::nullopt;
    Attributes regions;
    if (node.is(kBranch)) {
      for (const char* way : {"then", "else"})
        regions.set(
            {way, std::make_shared<const Graph>(with_short_loops(*node.attributes.get<Region>(way)))});
      return b.add_all(kBranch, node.operands, regions);
    }
    for (const char* name : {"condition", "body"}) regions.set({name, counted(node, name)});
    Values states = node.operands;
    states.insert(states.begin(), b.index(0));
    states = b.add_all(kLoop, states, regions);
    return Values(states.begin() + 1, states.end());
  });
}

bool is_quick(const Graph& fixed) {
  for (const Node& node : fixed.nodes()) {
    for (const Type& type : node.results) {
      if (type.shape.value().count() > kMostElements) return false;
    }
    for (const Attributes::Entry& entry : node.attributes.entries()) {
      if (const auto* region = std::get_if<Region>(&entry.value); region != nullptr && !is_quick(**region))
        return false;
    }
  }
  return true;
}

std::optional<Tensor> source_value(const NodeDef& node) {
  if (node.op == "Const" && find_dtype(node.or_zero("dtype").type())) return node.at("value").tensor();
  const std::optional<Shape> shape = node.or_zero("shape").shape();
  if (!shape) return std::nullopt;
  return sample(find_dtype(node.or_zero(node.op == "_Arg" ? "T" : "dtype").type()).value_or(DType::kFloat32),
                *shape);
}

}  // namespace

Tensor sample(DType dtype, Shape shape) {
  for (int64_t& size : shape) size = size < 0 || size > 16 ? 2 : size;
  Tensor tensor(dtype, std::move(shape));
  visit_dtype(dtype, [&]<typename T>(T) {
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.data<T>()[i] = static_cast<T>((i + 1) % 2);
  });
  return tensor;
}

std::optional<std::vector<Tensor>> rehearse(const Graph& generic, Operands inputs) {
  EXPECT_NO_THROW(verify(generic));
  Graph fixed = passes::specialize(with_short_loops(generic), inputs);
  EXPECT_NO_THROW(verify(fixed));
  if (!is_quick(fixed)) return std::nullopt;
  Store store;
  return runtime::Program(std::move(fixed), runtime::cpu_backend(), std::vector(inputs.size(), false))
      .run(inputs, store, *std::make_shared<runtime::BufferPool>());
}

std::vector<ClusterCall> run_clusters(const GraphDef& graph) {
  const Topology topology(graph);
  std::vector<std::vector<Tensor>> values(topology.size());
  const auto value_of = [&](Port port) {
    const std::vector<Tensor>& outputs = values[port.node];
    return outputs.empty() ? sample(DType::kFloat32, {2}) : outputs[port.index % outputs.size()];
  };
  std::vector<ClusterCall> calls;
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    if (node.op != kClusterOp) {
      if (const std::optional<Tensor> value = source_value(node)) {
        values[id] = {*value};
      } else if (!node.inputs.empty()) {
        values[id] = {value_of(topology.inputs(id)[0])};
      }
      continue;
    }
    std::vector<Tensor> inputs;
    for (const Port input : topology.inputs(id)) inputs.push_back(value_of(input));
    const std::optional<std::vector<Tensor>> outputs = rehearse(ClusterFunction::of(node).graph, inputs);
    if (!outputs) break;
    values[id] = *outputs;
    calls.push_back({&node, inputs, *outputs});
  }
  return calls;
}

}  // namespace wootz::tensorflow

#include "tensorflow/assertions.h"

#include <algorithm>
#include <optional>
#include "ir/ops/shape_arithmetic.h"

#include "base/text.h"
#include "tensorflow/importer.h"
#include "tensorflow/wire.h"

namespace wootz::tensorflow {
namespace {

constexpr auto kString = static_cast<DataType>(7);

std::string_view text_of(const NodeDef& constant) {
  constexpr uint32_t kTensorTag = 8;   // Of an AttrValue.
  constexpr uint32_t kStringsTag = 8;  // Of a TensorProto.
  return wire::last(wire::last(constant.at("value").bytes(), kTensorTag).content, kStringsTag).content;
}

std::vector<bool> find_static(const Topology& topology) {
  std::vector<bool> is_static(topology.size());
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    is_static[id] = node.is_any({"Const", "Shape", "ShapeN", "Size", "Rank"}) ||
                    (has_rule(node.op) && std::ranges::all_of(topology.inputs(id), [&](Port input) -> bool {
                       return is_static[input.node];
                     }));
  }
  return is_static;
}

std::optional<Respelling> as_check(const Topology& topology, int id) {
  const NodeDef& assertion = topology.node(id);
  const std::vector<DataType> types = assertion.at("T").types();
  if (assertion.inputs.size() != types.size() + 1) return std::nullopt;
  NodeDef check{.name = assertion.name + "/check",
                .op = kCheckOp,
                .device = assertion.device,
                .inputs = {assertion.inputs.at(0)},
                .controls = assertion.controls};
  std::vector<DType> dtypes = {DType::kBool};
  std::string message = "assertion failed:";
  for (size_t i = 0; i < types.size(); ++i) {
    const NodeDef& source = topology.node(topology.inputs(id).at(i + 1).node);
    if (types[i] == kString && source.op == "Const") {
      message += text(" [", text_of(source), ']');
      check.controls.insert(check.controls.end(), source.controls.begin(), source.controls.end());
    } else if (types[i] == DataType::kInt32 || types[i] == DataType::kInt64) {
      message += {' ', ir::kValueMark};
      check.inputs.push_back(assertion.inputs[i + 1]);
      dtypes.push_back(to_dtype(types[i]));
    } else {
      return std::nullopt;
    }
  }
  check.attributes = {{"Tin", Attribute::of_types(dtypes)}, {"message", Attribute::of_string(message)}};
  const NodeDef done{
      .name = assertion.name, .op = "NoOp", .device = assertion.device, .controls = {check.name}};
  return Respelling{{{assertion.name, {check, done}}}, check.name};
}

}  // namespace

std::vector<Respelling> respell_assertions(const GraphDef& graph) {
  std::vector<Respelling> found;
  if (std::ranges::count(graph.nodes, "Assert", &NodeDef::op) == 0) return found;
  const Topology topology(graph);
  const std::vector<bool> is_static = find_static(topology);
  for (int id = 0; id < topology.size(); ++id) {
    if (topology.node(id).op != "Assert" ||
        !std::ranges::all_of(topology.inputs(id),
                             [&](Port input) -> bool { return is_static[input.node]; })) {
      continue;
    }
    if (std::optional<Respelling> check = as_check(topology, id)) found.push_back(std::move(*check));
  }
  return found;
}

}  // namespace wootz::tensorflow

#include "tensorflow/cluster_op.h"

#include "base/error.h"
#include "base/text.h"
#include "ir/ops/list.h"
#include "tensorflow/importer.h"

namespace wootz::tensorflow {
namespace {

constexpr const char* kWeightMark = "_wootz_weight";

}  // namespace

ClusterBuilder::ClusterBuilder(std::string name, std::string device)
    : node_{.name = std::move(name), .op = kClusterOp, .device = std::move(device)} {}

void ClusterBuilder::add(NodeDef node, const std::vector<Wire>& inputs) {
  node.inputs.clear();
  for (const Wire& input : inputs) node.inputs.push_back(inside(input));
  node.controls.clear();
  node.device.clear();
  node.other_fields.clear();
  body_.nodes.push_back(std::move(node));
}

Endpoint ClusterBuilder::inside(const Wire& wire) {
  if (wire.is_inside) return wire.endpoint;
  if (wire.dtype == DType::kList) return unpack(wire);
  const auto index = std::ssize(node_.inputs);
  const auto [entry, is_new] = arguments_.emplace(wire.endpoint, Endpoint{text(name(), "/input_", index)});
  if (is_new) {
    body_.nodes.push_back(argument_node(entry->second.node, index, wire.dtype));
    if (wire.is_weight) body_.nodes.back().attributes.emplace(kWeightMark, Attribute::of_flag(true));
    node_.inputs.push_back(wire.endpoint);
    input_dtypes_.push_back(wire.dtype);
  }
  return entry->second;
}

Endpoint ClusterBuilder::outside(const Wire& wire) {
  if (!wire.is_inside) return wire.endpoint;
  if (wire.dtype == DType::kList) return pack(wire);
  const auto index = static_cast<int>(output_dtypes_.size());
  const auto [entry, is_new] = results_.emplace(wire.endpoint, Endpoint{name(), index});
  if (is_new) {
    body_.nodes.push_back(result_node(text(name(), "/output_", index), index, wire.dtype, wire.endpoint));
    output_dtypes_.push_back(wire.dtype);
  }
  return entry->second;
}

// A list is several outputs in a row, and goes by the first.
Endpoint ClusterBuilder::pack(const Wire& list) {
  if (results_.contains(list.endpoint)) return results_[list.endpoint];
  const Endpoint first{name(), static_cast<int>(output_dtypes_.size())};
  Endpoint part{text(name(), "/pack_", first.index)};
  body_.nodes.push_back({.name = part.node, .op = kPackListOp, .inputs = {list.endpoint}});
  for (const DType dtype : ir::kPackedListDTypes) {
    outside({part, dtype, true});
    ++part.index;
  }
  return results_[list.endpoint] = first;
}

Endpoint ClusterBuilder::unpack(const Wire& list) {
  if (lists_.contains(list.endpoint)) return lists_[list.endpoint];
  NodeDef node{.name = text(name(), "/unpack_", lists_.size()),
               .op = kUnpackListOp,
               .attributes = {{"Tin", Attribute::of_types(
                                          {ir::kPackedListDTypes.begin(), ir::kPackedListDTypes.end()})}}};
  Endpoint part = list.endpoint;
  for (const DType dtype : ir::kPackedListDTypes) {
    node.inputs.push_back(inside({part, dtype}));
    ++part.index;
  }
  body_.nodes.push_back(node);
  return lists_[list.endpoint] = {node.name};
}

NodeDef ClusterBuilder::finish(std::string_view title) && {
  node_.attributes = {{"Tin", Attribute::of_types(input_dtypes_)},
                      {"Tout", Attribute::of_types(output_dtypes_)},
                      {"body", Attribute::of_string(body_.serialize())},
                      {"title", Attribute::of_string(title)}};
  return std::move(node_);
}

ClusterFunction ClusterFunction::of(const NodeDef& cluster) {
  const GraphDef body = GraphDef::parse(cluster.at("body").string());
  ClusterFunction function{std::string(cluster.at("title").string()), import_function(body), {}, {}, {}};
  function.weights.resize(function.graph.inputs().size());
  for (const NodeDef& node : body.nodes) {
    if (node.op == "_Arg") function.weights.at(node.at("index").integer()) = node.or_zero(kWeightMark).flag();
  }
  for (const int64_t input : cluster.or_zero("feedback").integers()) {
    require(kNoInput <= input && input < std::ssize(function.weights), "there is no input ", input);
    function.feedback.push_back(static_cast<int>(input));
  }
  function.feedback.resize(function.graph.outputs().size(), kNoInput);
  function.deferrable.resize(function.feedback.size());
  for (const int64_t output : cluster.or_zero("deferrable").integers()) {
    require(0 <= output && output < std::ssize(function.deferrable), "there is no output ", output);
    function.deferrable[output] = true;
  }
  return function;
}

}  // namespace wootz::tensorflow

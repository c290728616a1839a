#include "tensorflow/variables.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/text.h"

namespace wootz::tensorflow {
namespace {

bool gathers(const NodeDef& node) { return node.is_any({"ResourceGather", "ResourceGatherNd"}); }

bool sees_no_element(const NodeDef& node) { return node.is_any({"VariableShape", "VarIsInitializedOp"}); }

// Whether each output of the node is its first input.
bool hands_on(const NodeDef& node) {
  return node.is_any({"Identity", "Switch", "_SwitchN"}) ||
         (node.op == "Enter" && node.or_zero("is_constant").flag());
}

// What is equal for two handles of one variable, as far as the graph tells.
std::string identity_of(const NodeDef& handle) {
  const std::string_view shared_name = handle.or_zero("shared_name").string();
  if (shared_name.empty()) return handle.name;
  return text(handle.device, ' ', handle.or_zero("container").string(), ' ', shared_name);
}

bool may_be_scalar(const NodeDef& handle) {
  const std::optional<Shape> shape = variable_shape(handle);
  return !shape || shape->empty();
}

}  // namespace

Access access_of(const NodeDef& node) {
  if (node.op == "ReadVariableOp") return Access::kRead;
  if (node.op == "AssignVariableOp") return Access::kAssign;
  if (node.op == "AssignAddVariableOp") return Access::kAdd;
  if (node.op == "AssignSubVariableOp") return Access::kSubtract;
  return Access::kNone;
}

std::optional<Shape> variable_shape(const NodeDef& handle) {
  if (!handle.is_any({"_Arg", "VarHandleOp"})) return std::nullopt;
  const Attribute* shape = handle.find(handle.op == "_Arg" ? "_handle_shapes" : "shape");
  return shape == nullptr ? std::nullopt : shape->shape();
}

Variables::Variables(const Topology& topology) : accessed_(topology.size(), -1) {
  std::map<std::string, int> numbers;
  std::vector<int> handles(topology.size(), -1);
  for (int id = 0; id < topology.size(); ++id) {
    const NodeDef& node = topology.node(id);
    if (node.op != "VarHandleOp" && (node.op != "_Arg" || node.or_zero("T").type() != DataType::kResource)) {
      continue;
    }
    const auto [entry, is_new] = numbers.emplace(identity_of(node), static_cast<int>(variables_.size()));
    if (is_new) variables_.push_back({.may_be_scalar = may_be_scalar(node)});
    handles[id] = entry->second;
  }
  std::vector<int> last_writes(variables_.size(), -1);
  for (const int id : topology.order()) {
    if (hands_on(topology.node(id))) {
      handles[id] = handles[topology.inputs(id).at(0).node];
      continue;
    }
    const Access access = access_of(topology.node(id));
    for (const Port input : topology.inputs(id)) {
      const int number = handles[input.node];
      if (number < 0 || sees_no_element(topology.node(id))) continue;
      if (gathers(topology.node(id))) {
        variables_[number].is_gathered = true;
      } else if (access == Access::kNone) {
        variables_[number].escapes = true;
      } else {
        accessed_[id] = number;
        if (access == Access::kRead) continue;
        const int last = std::exchange(last_writes[number], id);
        if (variables_[number].writes++ > 0 && std::ranges::count(topology.controls(id), last) == 0) {
          variables_[number].writes_are_chained = false;
        }
      }
    }
  }
}

}  // namespace wootz::tensorflow

#include "tensorflow/outline.h"

#include "tensorflow/assertions.h"
#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"
#include "tensorflow/variables.h"

namespace wootz::tensorflow {
namespace {

using rules::decline_unless;

NodeDef identity_like(const NodeDef& node, Endpoint value, std::vector<std::string> controls) {
  return {.name = node.name,
          .op = "Identity",
          .device = node.device,
          .inputs = {std::move(value)},
          .controls = std::move(controls),
          .attributes = {{"T", node.at("T")}}};
}

}  // namespace

Outline::Outline(const Topology& topology, const std::vector<bool>& preserved, std::string name,
                 const char* op, std::string device)
    : topology_(topology),
      preserved_(preserved),
      node_{.name = std::move(name), .op = op, .device = std::move(device)} {}

void Outline::add_entrance(int id) {
  const NodeDef& node = topology_.node(id);
  replacements_[id] = {identity_like(node, node.inputs.at(0), node.controls)};
  wait_for(id);
}

void Outline::add_operand(Port inside, Endpoint outside, DataType type) {
  dtypes_.push_back(carried_dtype(type));
  arguments_[inside] = static_cast<int>(node_.inputs.size());
  node_.inputs.push_back(std::move(outside));
}

Port Outline::source_of(Port port) const {
  for (auto found = sources_.find(port); found != sources_.end(); found = sources_.find(port))
    port = found->second;
  return port;
}

void Outline::add_members(const std::vector<int>& members) {
  for (const int id : members) {
    const NodeDef& node = topology_.node(id);
    decline_unless(node.device == node_.device, "it has work on several devices");
    decline_unless(!is_write(access_of(node)), "it writes to a variable");
    if (access_of(node) == Access::kRead) {
      hoist_read(id);
      continue;
    }
    decline_unless(node.op != kCheckOp, "it has an assertion");
    decline_unless(has_rule(node.op), "Wootz has no kernel for its op ", node.op);
    decline_unless(!asks_for_other_kernel(node), "its op ", node.op, " asks for another kernel");
    if (node.op == "Identity") forward({id, 0}, topology_.inputs(id).at(0));
    members_.insert(id);
    drop(id);
  }
}

// Nothing inside writes to the variable, so each read gives what a read at the start would.
void Outline::hoist_read(int id) {
  NodeDef read = topology_.node(id);
  const auto handle = handles_.find(source_of(topology_.inputs(id).at(0)));
  decline_unless(handle != handles_.end(), "it reads a variable that is not always the same");
  read.inputs = {handle->second};
  add_operand({id, 0}, {read.name}, read.at("dtype").type());
  reads_.push_back(std::move(read));
  replacements_[id];
}

void Outline::add_function(const char* attribute, const std::vector<Port>& results) {
  GraphDef function;
  const auto argument_name = [&](int64_t index) { return text(name(), "/argument_", index); };
  for (int i = 0; i < std::ssize(dtypes_); ++i)
    function.nodes.push_back(argument_node(argument_name(i), i, dtypes_[i]));
  std::set<int> seen;
  std::vector<int> pending;
  const auto reach = [&](Port port) -> Endpoint {
    port = source_of(port);
    if (arguments_.contains(port)) return {argument_name(arguments_.at(port))};
    const NodeDef& node = topology_.node(port.node);
    decline_unless(members_.contains(port.node), "it makes an unusual use of its ", node.op);
    if (seen.insert(port.node).second) pending.push_back(port.node);
    return {node.name, port.index};
  };
  for (int i = 0; i < std::ssize(results); ++i) {
    function.nodes.push_back({.name = text(name(), "/result_", i),
                              .op = "_Retval",
                              .inputs = {reach(results[i])},
                              .attributes = {{"index", Attribute::of_integer(i)}}});
  }
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    const NodeDef& node = topology_.node(id);
    NodeDef copy{.name = node.name, .op = node.op, .attributes = node.attributes};
    for (const Port input : topology_.inputs(id)) copy.inputs.push_back(reach(input));
    function.nodes.push_back(std::move(copy));
  }
  node_.attributes.emplace(attribute, Attribute::of_string(function.serialize()));
}

void Outline::drop(int id) {
  decline_unless(!preserved_[id], "the caller needs its node '", topology_.node(id).name, "'");
  replacements_[id];
}

void Outline::add_exit(int id, Endpoint value) {
  replacements_[id] = {identity_like(topology_.node(id), std::move(value), {name()})};
}

void Outline::add_predicate(Endpoint predicate) { node_.inputs.push_back(std::move(predicate)); }

Replacements Outline::finish() && {
  std::vector<NodeDef>& added = replacements_.begin()->second;
  node_.controls = {waits_.begin(), waits_.end()};
  node_.attributes.emplace("Tin", Attribute::of_types(dtypes_));
  if (!reads_.empty()) {
    added.push_back(
        {.name = name() + "/start", .op = "NoOp", .device = node_.device, .controls = node_.controls});
    const std::string start = added.back().name;
    for (NodeDef& read : reads_) {
      read.controls = {start};
      added.push_back(std::move(read));
    }
  }
  added.push_back(std::move(node_));
  return std::move(replacements_);
}

}  // namespace wootz::tensorflow

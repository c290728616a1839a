#include "tensorflow/update_writer.h"

#include <algorithm>

#include "base/error.h"
#include "tensorflow/importer.h"

namespace wootz::tensorflow::update {
namespace {

constexpr const char* kStart = "start";

Attribute float_type() { return Attribute::of_type(DType::kFloat32); }

}  // namespace

Value Writer::add(NodeDef node, bool is_scalar) {
  if (node.name.empty()) node.name = part(text(node.op, '_', nodes_.size()));
  node.device = update_.device;
  nodes_.push_back(std::move(node));
  return {this, nodes_.back().name, is_scalar};
}

const Endpoint& Writer::next_input() {
  require(taken_ < update_.inputs.size(), "the ", update_.op, " '", update_.name, "' has too few inputs");
  return update_.inputs[taken_++];
}

Value Writer::variable() {
  return add({.op = "ReadVariableOp",
              .inputs = {next_input()},
              .controls = {part(kStart)},
              .attributes = {{"dtype", float_type()}}},
             false);
}

Value Writer::take(std::string op, bool is_scalar) {
  Value value =
      add({.op = std::move(op), .inputs = {next_input()}, .attributes = {{"T", float_type()}}}, is_scalar);
  arrivals_.push_back(value.node);
  return value;
}

Value Writer::gradient() { return take("Identity", false); }

Value Writer::scalar() {
  Value value = take("EnsureShape", true);
  nodes_.back().attributes.emplace("shape", Attribute::of_scalar_shape());
  return value;
}

Value Writer::constant(float number) {
  // The control edge puts it in the update's loop or branch.
  return add({.op = "Const",
              .controls = {part(kStart)},
              .attributes = {{"dtype", float_type()},
                             {"value", Attribute::of_tensor(Tensor::filled(DType::kFloat32, {}, number))}}},
             true);
}

Value Writer::compute(const std::string& op, const std::vector<Value>& operands) {
  NodeDef node = {.op = op, .attributes = {{"T", float_type()}}};
  for (const Value& operand : operands) node.inputs.push_back({operand.node});
  // Each formula adds its gradient to its variables in some form, so the sums can check that the shapes
  // agree.
  if ((op == "AddV2" || op == "Sub") && std::ranges::none_of(operands, &Value::is_scalar)) {
    node.attributes.emplace(kSameShapeMark, Attribute::of_flag(true));
  }
  return add(std::move(node), std::ranges::all_of(operands, &Value::is_scalar));
}

Respelling Writer::finish(const std::vector<Value>& assigned) && {
  std::vector<Endpoint> values;
  values.reserve(assigned.size());
  for (const Value& value : assigned) values.push_back({value.node});
  // No formula goes on from the new weights, so their node may be renamed.
  NodeDef& outcome = *std::ranges::find(nodes_, values.at(0).node, &NodeDef::name);
  outcome.name = values[0].node = part("outcome");

  std::vector<std::string> writes;
  for (size_t i = 0; i < values.size(); ++i) {
    const NodeDef write = {.op = "AssignVariableOp",
                           .inputs = {update_.inputs.at(i), values[i]},
                           .attributes = {{"dtype", float_type()}}};
    writes.push_back(add(write, false).node);
  }
  arrivals_.insert(arrivals_.end(), update_.controls.begin(), update_.controls.end());
  add({.name = part(kStart), .op = "NoOp", .controls = arrivals_}, false);
  add({.name = update_.name, .op = "NoOp", .controls = writes}, false);
  return {{{update_.name, std::move(nodes_)}}, values[0].node};
}

Value operator+(const Value& a, const Value& b) { return call("AddV2", a, b); }
Value operator-(const Value& a, const Value& b) { return call("Sub", a, b); }
Value operator*(const Value& a, const Value& b) { return call("Mul", a, b); }
Value operator/(const Value& a, const Value& b) { return call("RealDiv", a, b); }
Value operator-(float a, const Value& b) { return b.writer->constant(a) - b; }
Value operator*(float a, const Value& b) { return b.writer->constant(a) * b; }

}  // namespace wootz::tensorflow::update

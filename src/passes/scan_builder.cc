#include "passes/scan_builder.h"

#include "ir/ops/window.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

Value ScanBuilder::state(Value first) {
  const Value input = body_.input(outer_.graph().type(first));
  bind(input, Role::kState, first);
  return input;
}

Value ScanBuilder::sequence(Value stack) {
  const Shape shape = outer_.shape(stack);
  return input(Role::kSequence, stack, shape.slice(1, shape.rank()));
}

// Scalars and their broadcasts are made again inside, where they cost nothing once they are fused.
Value ScanBuilder::invariant(Value value) {
  const Shape shape = outer_.shape(value);
  const Node& producer = outer_.graph().producer(unaliased(outer_.graph(), value));
  if (producer.is(kConstant) && shape.count() == 1)
    return alias(body_, body_.constant(producer.attributes.get<Tensor>("value")), shape);
  if (producer.is(kWindow) && outer_.graph().count(producer.operands[0]) == 1)
    return read_window(body_, invariant(producer.operands[0]), {shape, Dims(shape.size(), 0), 0});
  return input(Role::kInvariant, value, shape);
}

Value ScanBuilder::input(Role role, Value operand, const Shape& shape) {
  const auto [entry, is_new] = inputs_.try_emplace({role, unaliased(outer_.graph(), operand)});
  if (is_new) {
    entry->second = body_.input({outer_.dtype(operand), shape});
    bind(entry->second, role, operand);
  }
  return alias(body_, entry->second, shape);
}

const ScanBuilder::Binding* ScanBuilder::binding_of(Value input) const {
  const auto found = bindings_.find(input);
  return found == bindings_.end() ? nullptr : &found->second;
}

void ScanBuilder::keep_stack(Value value) {
  kept_[value] = {unaliased(body_.graph(), value), body_.shape(value)};
  stacks_.try_emplace(kept_[value].first);
}

void ScanBuilder::finish(const std::string& source) {
  if (next_.empty() && stacks_.empty()) return;
  if (bindings_.empty()) input(Role::kInvariant, outer_.index(0), {});  // A node needs an operand.
  Values operands;
  for (const Value input : body_.graph().inputs()) {
    scan_.roles.push_back(bindings_.at(input).role);
    operands.push_back(bindings_.at(input).operand);
  }
  // The states' inputs were made in order, so the map has them so.
  Values outputs;
  for (const auto& [state, next] : next_) outputs.push_back(next);
  for (const auto& [value, stack] : stacks_) outputs.push_back(value);
  scan_.body = std::make_shared<const Graph>(std::move(body_).finish(outputs));
  outer_.set_source(source);
  const Values results = outer_.add_all(kScanLoop, operands, scan_.attributes());
  auto result = results.begin();
  for (const auto& [state, next] : next_) last_[state] = *result++;
  for (auto& [value, stack] : stacks_) stack = *result++;
}

Value ScanBuilder::stack(Value value) {
  const auto& [holder, shape] = kept_.at(value);
  return alias(outer_, stacks_.at(holder), Shape{scan_.steps} + shape);
}

}  // namespace wootz::passes

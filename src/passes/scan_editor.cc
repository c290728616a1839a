#include "passes/scan_editor.h"

#include "ir/ops/window.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

ScanEditor::ScanEditor(Builder& outer, const Node& node)
    : outer_(outer),
      node_(node),
      scan_(Scan::of(node.attributes)),
      states_(scan_.states()),
      varies_(body().size()),
      recurs_(body().size()),
      outside_(body()),
      last_(states_.size()) {
  for (size_t i = 0; i < scan_.roles.size(); ++i) {
    const Value input = body().inputs()[i];
    varies_[input.node] = scan_.roles[i] != Scan::Role::kInvariant;
    recurs_[input.node] = scan_.roles[i] == Scan::Role::kState;
    if (recurs(input)) continue;
    const Shape shape = (varies(input) ? Shape{scan_.steps} : Shape{}) + body().shape(input);
    outside_[input] = Stack{alias(outer, node.operands[i], shape), varies(input)};
  }
  for (int id = 0; id < body().size(); ++id) {
    for (const Value operand : body().node(id).operands) {
      if (varies(operand)) varies_[id] = true;
      if (recurs(operand)) recurs_[id] = true;
    }
  }
}

int64_t ScanEditor::stack_bytes(Value value) const {
  return std::min(body().count(value), kMaxCount / scan_.steps) * scan_.steps * size_of(body().dtype(value));
}

bool ScanEditor::can_move(int node) const {
  std::vector<bool> operands;
  for (const Value operand : body().node(node).operands) operands.push_back(varies(operand));
  return !body().node(node).is(kInput) && can_stack(body(), body().node(node), operands);
}

void ScanEditor::move(int node) {
  std::vector<Stack> operands;
  for (const Value operand : body().node(node).operands) operands.push_back(outside_[operand].value());
  const std::vector<Stack> results = add_for_all(outer_, body().node(node), operands, scan_.steps);
  outside_.set(node, {results.begin(), results.end()});
}

// The nodes that the new body must have to give the wanted values.
std::vector<bool> ScanEditor::find_inside(const Values& wanted) const {
  std::vector<bool> inside(body().size());
  const auto need = [&](Value value) {
    if (!is_outside(value)) inside[value.node] = true;
  };
  std::ranges::for_each(wanted, need);
  for (int id = body().size() - 1; id >= 0; --id) {
    if (inside[id]) std::ranges::for_each(body().node(id).operands, need);
  }
  return inside;
}

void ScanEditor::rebuild(const std::vector<bool>& states, const Values& stacked) {
  ScanBuilder made(outer_, scan_.steps, scan_.reverse);
  ValueMap<Value> mapped(body());
  const auto fetch = [&](Value value) {
    const std::optional<Stack>& stack = outside_[value];
    return !stack          ? mapped[value]
           : stack->varies ? made.sequence(stack->value)
                           : made.invariant(stack->value);
  };
  Values wanted = stacked;
  for (size_t i = 0; i < states.size(); ++i) {
    if (!states[i]) continue;
    mapped[state(i)] = made.state(alias(outer_, first_value(i), body().shape(state(i))));
    wanted.push_back(body().outputs()[i]);
  }
  const std::vector<bool> inside = find_inside(wanted);
  for (int id = 0; id < body().size(); ++id) {
    const Node& node = body().node(id);
    if (!inside[id] || node.is(kInput)) continue;
    Values operands;
    for (const Value operand : node.operands) operands.push_back(fetch(operand));
    mapped.set(id, copy_node(made.body(), node, operands));
  }
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i]) made.set_next(mapped[state(i)], fetch(body().outputs()[i]));
  }
  for (const Value value : stacked) {
    if (!is_outside(value)) made.keep_stack(mapped[value]);
  }
  made.finish(node_.source);
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i]) last_[i] = alias(outer_, made.last(mapped[state(i)]), outer_.shape(first_value(i)));
  }
  for (const Value value : stacked) {
    if (!is_outside(value)) outside_[value] = Stack{made.stack(mapped[value]), true};
  }
}

Value ScanEditor::stack(Value value) {
  return broadcast(outer_, outside_[value].value().value, Shape{scan_.steps} + body().shape(value));
}

}  // namespace wootz::passes

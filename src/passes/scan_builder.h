#pragma once

#include <map>
#include <vector>

#include "ir/ops/control.h"

namespace wootz::passes {

// Puts a kScanLoop together in a fixed graph. Values cross the border of its body as they are asked for.
class ScanBuilder {
 public:
  using Role = ir::Scan::Role;

  ScanBuilder(ir::Builder& outer, int64_t steps, bool reverse)
      : outer_(outer), scan_{.steps = steps, .reverse = reverse} {}

  ir::Builder& body() { return body_; }
  const ir::Scan& scan() const { return scan_; }

  // These take a value of the outer graph, and give the body's.
  ir::Value state(ir::Value first);
  ir::Value sequence(ir::Value stack);
  ir::Value invariant(ir::Value value);

  // For an input of the body that was made before its role was known.
  void bind(ir::Value input, Role role, ir::Value operand) { bindings_[input] = {role, operand}; }

  struct Binding {
    Role role;
    ir::Value operand;
  };

  // Null if the value is no input, or is not bound yet.
  const Binding* binding_of(ir::Value input) const;

  void set_next(ir::Value state, ir::Value next) { next_[state] = next; }
  void keep_stack(ir::Value value);

  // Adds the node, unless it would give nothing.
  void finish(const std::string& source);

  // These then take a value of the body, and give the outer graph's.
  ir::Value last(ir::Value state) const { return last_.at(state); }
  ir::Value stack(ir::Value value);

 private:
  ir::Value input(Role role, ir::Value operand, const Shape& shape);

  ir::Builder& outer_;
  ir::Scan scan_;
  ir::Builder body_{ir::Graph::Kind::kFixed};
  std::map<ir::Value, Binding> bindings_;
  std::map<std::pair<Role, ir::Value>, ir::Value> inputs_;  // By operand, past any alias.
  std::map<ir::Value, ir::Value> next_, last_, stacks_;
  std::map<ir::Value, std::pair<ir::Value, Shape>> kept_;  // What holds a value's elements, and its shape.
};

}  // namespace wootz::passes

#pragma once

#include <optional>
#include <vector>

#include "passes/scan_builder.h"
#include "passes/stacking.h"

namespace wootz::passes {

// Makes a scan anew, with some of its body's work outside it, where that is done for all steps at once.
// Values and nodes are those of the old body.
class ScanEditor {
 public:
  // The node's operands are values of `outer`, and its rows have not been split.
  ScanEditor(ir::Builder& outer, const ir::Node& node);

  const ir::Scan& scan() const { return scan_; }
  const ir::Graph& body() const { return *scan_.body; }
  size_t state_count() const { return states_.size(); }
  ir::Value state(size_t number) const { return body().inputs()[states_[number]]; }
  ir::Value first_value(size_t state) const { return node_.operands[states_[state]]; }

  // Whether a value may differ from step to step, and whether it follows from a state.
  bool varies(ir::Value value) const { return varies_[value.node]; }
  bool recurs(ir::Value value) const { return recurs_[value.node]; }

  int64_t stack_bytes(ir::Value value) const;
  bool can_move(int node) const;

  // Does a node's work outside. Its operands must be there.
  void move(int node);
  bool is_outside(ir::Value value) const { return outside_[value].has_value(); }

  // Adds the scan, with the marked states. It computes `stacked`, which are then outside too.
  void rebuild(const std::vector<bool>& states, const ir::Values& stacked);

  // These give values of the outer graph.
  ir::Value last_value(size_t state) const { return last_[state]; }
  ir::Value stack(ir::Value value);

 private:
  std::vector<bool> find_inside(const ir::Values& wanted) const;

  ir::Builder& outer_;
  const ir::Node& node_;
  const ir::Scan scan_;
  const std::vector<int> states_;
  std::vector<bool> varies_, recurs_;  // By node.
  ir::ValueMap<std::optional<Stack>> outside_;
  ir::Values last_;
};

}  // namespace wootz::passes

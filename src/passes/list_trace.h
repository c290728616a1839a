#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "passes/list_lowering.h"
#include "passes/scan_builder.h"

namespace wootz::passes {

// What a loop's body does to lists. Replayed for every step, it tells which items each read gets, so that a
// read becomes an input of the scan, and what is written becomes a stack. It throws if that cannot be.
//
// A list is known by its slot. An index has an entry for each step.
class ListTrace {
 public:
  using Indices = std::shared_ptr<const Dims>;

  ListTrace(ir::Builder& outer, ScanBuilder& scan) : outer_(outer), scan_(scan) {}

  // A list as it is at the first step.
  int open(const List& list);
  const List& at_first_step(int slot) const { return lists_[slot]; }

  // These give the changed list's slot.
  int set(int slot, const Indices& index, const Item& item, bool grows);
  int push(int slot, const Item& item);
  int resize(int slot, const Indices& length);
  int add(int first, int second);
  int pop(int slot, const Items& expected);

  // These give an input of the body, which is bound when the trace is replayed.
  ir::Value get(int slot, const Indices& index, const ir::Node& node, const PartialShape& known);
  std::pair<ir::Value, Indices> length(int slot);

  // Makes sure that a list's items have at each step the shape that they have at the first.
  void hold_item_shape(int slot);

  // Runs the other steps. Each pair is the slot of a state, and the slot of its next value.
  void replay(const std::vector<std::pair<int, int>>& states);

  // After that, a state's last value. Its items may be pending.
  const List& at_end(int slot) const { return lists_[slot]; }

 private:
  struct Read {
    ir::Value input;
    Items items;  // By step.
  };

  using Action = std::function<void(int64_t step)>;

  void record(Action action);
  int derive(std::function<List(int64_t step)> change);
  Item add_items(const Item& a, const Item& b);
  void bind(const Read& read);

  ir::Builder& outer_;
  ScanBuilder& scan_;
  std::vector<List> lists_;  // By slot, as of the step that is running.
  std::vector<Action> actions_;
  std::deque<Read> reads_;
  std::vector<std::pair<ir::Value, Indices>> lengths_;
  std::map<std::pair<ir::Value, ir::Value>, ir::Value> sums_;
};

// A stack in the outer graph, in the order of the scan's positions, from an entry for each step.
ir::Value stack_by_step(ir::Builder& outer, const ir::Scan& scan, Items items, const ir::Type& type);
ir::Value table_by_step(ir::Builder& outer, const ir::Scan& scan, Dims numbers, DType dtype);

}  // namespace wootz::passes

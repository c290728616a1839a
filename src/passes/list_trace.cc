#include "passes/list_trace.h"

#include "ir/ops/elementwise.h"
#include "passes/lowering.h"

namespace wootz::passes {

using namespace ir;
using Role = Scan::Role;

void ListTrace::record(Action action) {
  action(0);
  actions_.push_back(std::move(action));
}

int ListTrace::open(const List& list) {
  lists_.push_back(list);
  return static_cast<int>(lists_.size()) - 1;
}

int ListTrace::derive(std::function<List(int64_t)> change) {
  const int slot = open(change(0));
  actions_.emplace_back(
      [this, slot, change = std::move(change)](int64_t step) { lists_[slot] = change(step); });
  return slot;
}

namespace {

Item at_position(Item item, int64_t position) {
  if (item.is_pending) item.row = position;
  return item;
}

}  // namespace

int ListTrace::set(int slot, const Indices& index, const Item& item, bool grows) {
  return derive([=, this](int64_t step) {
    return lists_[slot].with((*index)[step], at_position(item, scan_.scan().position(step)), grows);
  });
}

int ListTrace::push(int slot, const Item& item) {
  return derive([=, this](int64_t step) {
    return lists_[slot].pushed(at_position(item, scan_.scan().position(step)));
  });
}

int ListTrace::resize(int slot, const Indices& length) {
  return derive([=, this](int64_t step) { return lists_[slot].resized((*length)[step]); });
}

int ListTrace::add(int first, int second) {
  return derive([=, this](int64_t) {
    return lists_[first].plus(lists_[second], [&](const Item& a, const Item& b) { return add_items(a, b); });
  });
}

Item ListTrace::add_items(const Item& a, const Item& b) {
  if (a.is_zero || b.is_zero) return a.is_zero ? b : a;
  require_regular(a.is_pending && b.is_pending && a.row == b.row, "an item is summed over steps");
  const auto [entry, is_new] = sums_.try_emplace({a.value, b.value});
  if (is_new)
    entry->second = scan_.body().add(kElementwise, {a.value, b.value}, {{"function", Function::kAdd}});
  return {.value = entry->second, .row = a.row, .is_pending = true};
}

int ListTrace::pop(int slot, const Items& expected) {
  return derive([=, this](int64_t step) {
    const int64_t last = lists_[slot].length() - 1;
    require_regular(lists_[slot].at(last) == expected[step], "a step does more to a list than pop one item");
    return lists_[slot].resized(last);
  });
}

Value ListTrace::get(int slot, const Indices& index, const Node& node, const PartialShape& known) {
  const std::optional<Item> first = lists_[slot].at((*index)[0]);
  require_regular(!first || !first->is_pending, "a step reads what it wrote");
  Read& read = reads_.emplace_back(
      Read{scan_.body().input(type_of_read(outer_, node, lists_[slot], first, known)), {}});
  record([=, this, &read](int64_t step) { read.items.push_back(lists_[slot].at((*index)[step])); });
  return read.input;
}

std::pair<Value, ListTrace::Indices> ListTrace::length(int slot) {
  const auto lengths = std::make_shared<Dims>();
  record([=, this](int64_t) { lengths->push_back(lists_[slot].length()); });
  return lengths_.emplace_back(scan_.body().input({DType::kInt64, Shape{}}), lengths);
}

void ListTrace::hold_item_shape(int slot) {
  record([this, slot, shape = lists_[slot].item_shape()](int64_t) {
    require_regular(lists_[slot].item_shape() == shape, "the shape of a list's items changes");
  });
}

void ListTrace::replay(const std::vector<std::pair<int, int>>& states) {
  std::vector<List> next;
  for (int64_t step = 1; step <= scan_.scan().steps; ++step) {
    next.clear();
    for (const auto& [state, result] : states) next.push_back(lists_[result]);
    for (size_t i = 0; i < states.size(); ++i) lists_[states[i].first] = next[i];
    if (step == scan_.scan().steps) break;
    for (const Action& action : actions_) action(step);
  }
  for (const Read& read : reads_) bind(read);
  for (const auto& [input, lengths] : lengths_)
    scan_.bind(input, Role::kSequence, table_by_step(outer_, scan_.scan(), *lengths, DType::kInt64));
}

// A read that gets, after the first step, what the step before wrote, or always the same item, is a state.
void ListTrace::bind(const Read& read) {
  const Type type = scan_.body().graph().type(read.input);
  const std::optional<Item>& second = read.items[1];
  bool is_state = true;
  for (int64_t step = 1; step < scan_.scan().steps; ++step) {
    const std::optional<Item>& item = read.items[step];
    is_state &= second ? item == at_position(*second, scan_.scan().position(step - 1)) : !item;
  }
  if (is_state) {
    scan_.bind(read.input, Role::kState, read_item(outer_, read.items[0], type));
    scan_.set_next(read.input, second && second->is_pending
                                   ? second->value
                                   : scan_.invariant(read_item(outer_, second, type)));
    return;
  }
  require_regular(std::ranges::none_of(read.items, [](const auto& item) { return item && item->is_pending; }),
                  "a step reads what was written some steps before");
  scan_.bind(read.input, Role::kSequence, stack_by_step(outer_, scan_.scan(), read.items, type));
}

Value stack_by_step(Builder& outer, const Scan& scan, Items items, const Type& type) {
  if (scan.reverse) std::ranges::reverse(items);
  return stack_items(outer, items, type);
}

Value table_by_step(Builder& outer, const Scan& scan, Dims numbers, DType dtype) {
  if (scan.reverse) std::ranges::reverse(numbers);
  return outer.constant(Tensor::of_indices(dtype, {scan.steps}, numbers));
}

}  // namespace wootz::passes

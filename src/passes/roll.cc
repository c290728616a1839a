// The body is lowered once. What no step changes is lowered outside, so shapes and weights that a loop pushes
// for its gradient stay what they are. Counters become tables, and lists become stacks.

#include "base/error.h"
#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/list.h"
#include "ir/ops/window.h"
#include "passes/list_trace.h"
#include "passes/lowering.h"
#include "passes/moving_window.h"
#include "passes/rewrite.h"
#include "passes/stacking.h"

namespace wootz::passes {

using namespace ir;

namespace {

// What a value of the generic body has become.
struct Local {
  enum class Home { kOutside, kInside, kTrace };

  static Local outside(Symbol symbol) { return {Home::kOutside, std::move(symbol)}; }
  static Local inside(Symbol symbol) { return {Home::kInside, std::move(symbol)}; }
  static Local traced(int slot) { return {Home::kTrace, {}, slot}; }

  bool is_outside() const { return home == Home::kOutside; }
  bool is_traced() const { return home == Home::kTrace; }
  bool is_list() const { return is_traced() || std::holds_alternative<List>(symbol); }
  Value value() const { return std::get<Value>(symbol); }

  Home home = Home::kOutside;
  Symbol symbol;
  int slot = -1;
};

using Locals = std::vector<Local>;

class Roller {
 public:
  Roller(Builder& outer, const Node& loop, const Course& course)
      : outer_(outer),
        loop_(loop),
        generic_(*loop.attributes.get<Region>("body")),
        course_(course),
        // A loop that pops meets the rows of its stacks last to first.
        scan_(outer, course.steps, std::ranges::count(generic_.nodes(), &kPop, &Node::op) > 0),
        body_(scan_.body()),
        trace_(outer, scan_) {}

  Symbols run(const Symbols& operands) && {
    Locals inputs;
    for (size_t i = 0; i < operands.size(); ++i) inputs.push_back(enter(static_cast<int>(i), operands[i]));
    const Locals next = lower(generic_, inputs);

    std::vector<std::pair<int, int>> lists;
    for (size_t i = 0; i < next.size(); ++i) {
      if (inputs[i].is_traced()) {
        lists.emplace_back(inputs[i].slot, slot_of(next[i]));
      } else if (!inputs[i].is_outside() && counter_of(static_cast<int>(i)) == nullptr) {
        scan_.set_next(inputs[i].value(), std::get<Value>(bring_inside(next[i])));
      }
    }
    trace_.replay(lists);
    for (const auto& [slot, next_slot] : lists) {
      for (const std::optional<Item>& item : trace_.at_end(slot).items()) {
        if (item && item->is_pending && !known_stack(item->value)) scan_.keep_stack(item->value);
      }
    }
    scan_.finish(loop_.source);

    Symbols results;
    for (size_t i = 0; i < next.size(); ++i) results.push_back(leave(static_cast<int>(i), inputs[i]));
    return results;
  }

 private:
  const Counter* counter_of(int state) const {
    const auto found = std::ranges::find(course_.counters, state, &Counter::state);
    return found == course_.counters.end() ? nullptr : &*found;
  }

  Local enter(int i, const Symbol& operand) {
    if (i >= std::ssize(loop_.results) || generic_.outputs()[i] == generic_.inputs()[i])
      return Local::outside(operand);
    if (const List* list = std::get_if<List>(&operand)) return Local::traced(trace_.open(*list));
    const Counter* counter = counter_of(i);
    if (counter == nullptr) return Local::inside(scan_.state(std::get<Value>(operand)));
    Dims values(course_.steps);
    for (int64_t step = 0; step < course_.steps; ++step) values[step] = counter->at(step);
    return Local::inside(scan_.sequence(table_by_step(outer_, scan_.scan(), values, loop_.results[i].dtype)));
  }

  Symbol leave(int i, const Local& input) {
    if (input.is_outside()) return input.symbol;
    if (const Counter* counter = counter_of(i))
      return outer_.constant(Tensor::of_indices(loop_.results[i].dtype, {}, {counter->at(course_.steps)}));
    if (!input.is_traced()) return scan_.last(input.value());
    Items items = trace_.at_end(input.slot).items();
    std::map<Value, Value> stacks;
    for (std::optional<Item>& item : items) {
      if (!item || !std::exchange(item->is_pending, false)) continue;
      const auto [entry, is_new] = stacks.try_emplace(item->value);
      if (is_new) {
        const std::optional<Stack>& known = known_.at(item->value);
        entry->second = known ? spread(*known) : scan_.stack(item->value);
      }
      item->value = entry->second;
    }
    return trace_.at_end(input.slot).with_items(items);
  }

  Locals lower(const Graph& graph, const Locals& inputs) {
    return propagate(graph, inputs,
                     [&](const Node& node, const Locals& operands) { return lower(node, operands); });
  }

  Locals lower(const Node& node, const Locals& operands) {
    outer_.set_source(node.source);
    body_.set_source(node.source);
    if (std::ranges::all_of(operands, &Local::is_outside)) {
      Symbols symbols;
      for (const Local& operand : operands) symbols.push_back(operand.symbol);
      Locals results;
      for (Symbol& result : Lowerer(outer_, true).lower(node, symbols))
        results.push_back(Local::outside(std::move(result)));
      return results;
    }
    if (node.is(kBranch)) return lower_branch(node, operands);
    if (!operands.empty() && operands[0].is_list() && !node.is(kLoop) && !stays_inside(node, operands))
      return trace(node, operands);
    Symbols symbols;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_static = i + node.op->static_operands >= operands.size();
      if (is_static && !uniform_value(operands[i])) return {lower_moving_window(node, operands)};
      symbols.push_back(is_static ? body_.constant(uniform_value(operands[i]).value())
                                  : bring_inside(operands[i]));
    }
    Locals results;
    for (const Symbol& result : Lowerer(body_, true).lower(node, symbols)) {
      const Value* value = std::get_if<Value>(&result);
      results.push_back(value != nullptr && is_small_and_known(body_, *value)
                            ? Local::outside(outer_.constant(body_.evaluate(*value)))
                            : Local::inside(result));
    }
    return results;
  }

  // Whether an op is on a list that one step makes and uses up, as a loop in the loop does.
  static bool stays_inside(const Node& node, const Locals& operands) {
    return operands[0].home == Local::Home::kInside && !(node.is(kAddLists) && operands[1].is_traced());
  }

  Locals lower_branch(const Node& node, const Locals& operands) {
    if (const std::optional<Tensor> predicate = uniform_value(operands.back()))
      return lower(*node.attributes.get<Region>(is_true(*predicate) ? "then" : "else"), operands);
    Values values;
    for (const Local& operand : operands) {
      require_regular(!operand.is_list(), "a branch has a list");
      values.push_back(std::get<Value>(bring_inside(operand)));
    }
    Attributes ways;
    for (const char* name : {"then", "else"}) {
      Builder way(Graph::Kind::kFixed);
      Symbols inputs;
      for (size_t i = 0; i + 1 < values.size(); ++i) {
        const Value input = way.input(body_.graph().type(values[i]));
        inputs.emplace_back(is_small_and_known(body_, values[i]) ? way.constant(body_.evaluate(values[i]))
                                                                 : input);
      }
      Values outputs;
      for (const Symbol& output : Lowerer(way, true).lower(*node.attributes.get<Region>(name), inputs)) {
        require_regular(std::holds_alternative<Value>(output), "a branch gives a list");
        outputs.push_back(std::get<Value>(output));
      }
      ways.set({name, std::make_shared<const Graph>(std::move(way).finish(outputs))});
    }
    Locals results;
    for (const Value result : body_.add_all(kBranch, values, ways)) results.push_back(Local::inside(result));
    return results;
  }

  Local lower_moving_window(const Node& node, const Locals& operands) {
    require_regular(node.op->static_operands + 1 == std::ssize(operands) && !operands[0].is_list(),
                    "sizes or axes change");
    std::vector<Tensor> tables;
    for (size_t i = 1; i < operands.size(); ++i) tables.push_back(table_of(operands[i]));
    return Local::inside(
        add_moving_window(outer_, scan_, node, std::get<Value>(bring_inside(operands[0])), tables));
  }

  Locals trace(const Node& node, const Locals& operands) {
    const int slot = slot_of(operands[0]);
    const auto known_shape = [&] {
      const std::optional<Tensor> shape = uniform_value(operands.back());
      require_regular(shape.has_value(), "the shape of a list's items changes");
      return evaluate_partial_shape(outer_, outer_.constant(shape.value()));
    };
    if (node.is(kPush)) return {Local::traced(trace_.push(slot, item_of(operands[1], slot)))};
    if (node.is(kSetItem)) {
      return {Local::traced(trace_.set(slot, indices_of(operands[2]), item_of(operands[1], slot),
                                       node.attributes.get<bool>("grows")))};
    }
    if (node.is(kResizeList)) return {Local::traced(trace_.resize(slot, indices_of(operands[1])))};
    if (node.is(kAddLists)) return {Local::traced(trace_.add(slot, slot_of(operands[1])))};
    if (node.is(kGetItem) && operands[0].is_traced())
      return {Local::inside(trace_.get(slot, indices_of(operands[1]), node, known_shape()))};
    if (node.is(kListLength)) {
      const auto [input, lengths] = trace_.length(slot);
      indices_[input] = lengths;
      return {Local::inside(input)};
    }
    const List list = trace_.at_first_step(slot);
    if (node.is(kItemShape)) {
      trace_.hold_item_shape(slot);
      return {Local::outside(lower_list_op(outer_, node, {list}).value()[0])};
    }
    require_regular(node.is(kGetItem) || node.is(kPop), "a step uses a whole list that changes");
    // These items are known now, and must be: they may be shapes or indices.
    const ListTrace::Indices index = node.is(kPop) ? nullptr : indices_of(operands[1]);
    Items items;
    for (int64_t step = 0; step < course_.steps; ++step) {
      items.push_back(list.at(index ? (*index)[step] : list.length() - 1 - step));
      require_regular(!items.back() || !items[step].value().is_pending, "a step pops what it pushed");
    }
    const Type type = type_of_read(outer_, node, list, items[0], known_shape());
    const Local item = std::ranges::count(items, items[0]) == course_.steps
                           ? Local::outside(read_item(outer_, items[0], type))
                           : Local::inside(scan_.sequence(stack_by_step(outer_, scan_.scan(), items, type)));
    return node.is(kPop) ? Locals{Local::traced(trace_.pop(slot, items)), item} : Locals{item};
  }

  int slot_of(const Local& list) {
    require_regular(list.home != Local::Home::kInside, "a list of one step outlives it");
    return list.is_traced() ? list.slot : trace_.open(std::get<List>(list.symbol));
  }

  Item item_of(const Local& item, int slot) {
    trace_.at_first_step(slot).admit((item.is_outside() ? outer_ : body_).graph().type(item.value()));
    return {.value = item.value(), .is_pending = !item.is_outside()};
  }

  Symbol bring_inside(const Local& local) {
    require_regular(!local.is_traced(), "a step uses a whole list that changes");
    if (!local.is_outside()) return local.symbol;
    if (!local.is_list()) {
      return is_small_and_known(outer_, local.value()) ? body_.constant(outer_.evaluate(local.value()))
                                                       : scan_.invariant(local.value());
    }
    const List& list = std::get<List>(local.symbol);
    Items items = list.items();
    for (std::optional<Item>& item : items) {
      if (item) item->value = scan_.invariant(item->value);
    }
    return list.with_items(items);
  }

  // A value of the body at all steps, if it is a sequence, or integers and bools that follow from such.
  std::optional<Stack> known_stack(Value value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    return known_[value] = compute_stack(value);
  }

  std::optional<Stack> compute_stack(Value value) {
    const Node node = body_.graph().producer(value);
    if (node.is(kInput)) {
      const ScanBuilder::Binding* binding = scan_.binding_of(value);
      if (binding == nullptr || binding->role == Scan::Role::kState) return std::nullopt;
      return Stack{binding->operand, binding->role == Scan::Role::kSequence};
    }
    if (body_.dtype(value) == DType::kFloat32) return std::nullopt;
    std::vector<Stack> operands;
    std::vector<bool> varies;
    for (const Value operand : node.operands) {
      const std::optional<Stack> stack = known_stack(operand);
      if (!stack || !outer_.is_known(stack->value)) return std::nullopt;
      operands.push_back(*stack);
      varies.push_back(stack->varies);
    }
    if (!can_stack(body_.graph(), node, varies)) return std::nullopt;
    return add_for_all(outer_, node, operands, course_.steps)[value.index];
  }

  Value spread(const Stack& stack) {
    return stack.varies ? stack.value
                        : broadcast(outer_, stack.value, Shape{course_.steps} + outer_.shape(stack.value));
  }

  // A static operand's value at each position.
  Tensor table_of(const Local& operand) {
    const std::optional<Stack> stack =
        operand.is_outside() ? Stack{operand.value()} : known_stack(operand.value());
    require_regular(stack.has_value(), "a size or an index depends on a state");
    return outer_.evaluate(spread(stack.value()));
  }

  std::optional<Tensor> uniform_value(const Local& operand) {
    if (operand.is_outside()) return outer_.evaluate(operand.value());
    const Tensor table = table_of(operand);
    const Tensor first(table.dtype(), body_.shape(operand.value()), table.buffer());
    const bool repeats = std::equal(table.data() + first.bytes(), table.data() + table.bytes(), table.data());
    return repeats ? std::optional(first) : std::nullopt;
  }

  ListTrace::Indices indices_of(const Local& operand) {
    if (!operand.is_outside()) {
      // A list's length is known only as the trace is replayed. TensorFlow narrows it first.
      const Node& producer = body_.graph().producer(operand.value());
      const bool is_cast = producer.is(kElementwise) && is_index(body_.dtype(operand.value())) &&
                           producer.attributes.get<Function>("function") == Function::kCast;
      if (const auto found = indices_.find(is_cast ? producer.operands[0] : operand.value());
          found != indices_.end())
        return found->second;
    }
    Dims indices = table_of(operand).indices();
    require(indices.rank() == course_.steps, "an index must be one number");
    if (scan_.scan().reverse) std::ranges::reverse(indices);
    return std::make_shared<const Dims>(std::move(indices));
  }

  Builder& outer_;
  const Node& loop_;
  const Graph& generic_;
  const Course& course_;
  ScanBuilder scan_;
  Builder& body_;
  ListTrace trace_;
  std::map<Value, std::optional<Stack>> known_;
  std::map<Value, ListTrace::Indices> indices_;
};

}  // namespace

Symbols roll(Builder& builder, const Node& loop, const Symbols& operands, const Course& course) {
  require_regular(course.steps > 1, "it takes one step");
  return Roller(builder, loop, course).run(operands);
}

}  // namespace wootz::passes

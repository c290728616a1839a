// Loops and branches.

#include "ir/ops/control.h"

#include "formats/onnx/write/lists.h"
#include "formats/onnx/write/rules.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/splice.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

// The type of a slot of a subgraph, as it is seen from outside, where only the first `symbols` are.
Slot seen_from_outside(Slot slot, int64_t symbols) {
  for (Size& size : slot.shape) size = size.is_open() && size.number >= symbols ? Size::unknown() : size;
  return {slot.dtype, slot.shape};
}

// Forgets the sizes on which `other` differs, and says whether there were any.
bool widen(Sizes& shape, const Sizes& other) {
  if (shape.size() != other.size()) refuse("the number of axes of one of its values varies");
  bool has_changed = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_unknown() || shape[axis] == other[axis]) continue;
    shape[axis] = Size::unknown();
    has_changed = true;
  }
  return has_changed;
}

// A Loop node with a number of steps, or with a condition. `step` then gives the next condition first. The
// body is made anew until the shapes that it assumes of the states are those that it gives.
Values add_loop(const Value& steps, const Value& condition, const Values& states,
                FunctionRef<Values(const Value& number, const Values& states)> step) {
  const bool is_counted = steps.slot != kAbsent;
  Graph& graph = *(is_counted ? steps : condition).graph;
  std::vector<Slot> types;
  for (const Value& state : states) types.push_back({state.dtype(), state.shape()});
  for (;;) {
    const int64_t symbols = std::ssize(graph.origins);
    const Subgraph body = graph.nest([&] {
      const Value number = graph.input({DType::kInt64, {}});
      const Value goes_on = graph.input({DType::kBool, {}});
      Values before;
      for (const Slot& type : types) before.push_back(graph.input(type));
      Values outputs = step(number, before);
      if (is_counted) outputs.insert(outputs.begin(), goes_on);
      return outputs;
    });
    const std::vector<int>& outputs = graph.bodies[body.body].outputs;
    bool has_changed = false;
    for (size_t i = 0; i < states.size(); ++i)
      has_changed |= widen(types[i].shape, graph.slots[outputs[1 + i]].shape);
    if (has_changed) continue;
    for (size_t i = 1 + states.size(); i < outputs.size(); ++i) {
      types.push_back(seen_from_outside(graph.slots[outputs[i]], symbols));
      types.back().shape = (is_counted ? entries_of(steps) : Sizes{Size::unknown()}) + types.back().shape;
    }
    Values inputs = {steps, condition};
    inputs.insert(inputs.end(), states.begin(), states.end());
    return types.empty() ? Values{} : graph.add("Loop", inputs, types, {{"body", body}});
  }
}

class Loop {
 public:
  explicit Loop(const Call& call)
      : graph_(call.graph),
        operands_(call.operands),
        condition_(*call.get<ir::Region>("condition")),
        body_(*call.get<ir::Region>("body")),
        roles_(operands_.size(), Role::kInvariant),
        outputs_(body_.outputs()) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i] != body_.inputs()[i]) roles_[i] = is_counter(i) ? Role::kCounter : Role::kCarried;
    }
    Values limits;
    if (find_limits(condition_.outputs()[0], limits) && !limits.empty()) {
      steps_ = limits[0];
      for (const Value& limit : limits) steps_ = compute(kMinimum, {steps_, limit});
      steps_ = compute(kMaximum, {steps_, index(steps_, 0)});
    } else {
      std::ranges::replace(roles_, Role::kCounter, Role::kCarried);
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (roles_[i] == Role::kCarried && operands_[i].list) classify_list(i);
    }
    step_ = std::make_shared<const ir::Graph>(ir::extract(body_, body_.inputs(), outputs_));
    fill_carried_lists();
  }

  Values results() const {
    const bool is_counted = steps_.slot != kAbsent;
    const auto test = [&](const Values& values) {
      return reshape(translate(graph_, condition_, values)[0], Sizes{});
    };
    const Values made = add_loop(steps_, is_counted ? Value{} : test(operands_), carried(operands_),
                                 [&](const Value& number, const Values& states) {
                                   const Values next = advance(at_step(number, states));
                                   Values outputs = carried(next);
                                   if (!is_counted) outputs.insert(outputs.begin(), test(next));
                                   for (size_t i = 0; i < roles_.size(); ++i) {
                                     if (is_collected(i)) outputs.push_back(next[i]);
                                   }
                                   return outputs;
                                 });
    Values results = at_step(steps_, made);
    auto stack = made.begin() + std::ranges::count(roles_, Role::kCarried);
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (!is_collected(i)) continue;
      const List& list = *operands_[i].list;
      const Value& rows = *stack++;
      results[i] = with_rows(list, roles_[i] == Role::kFilled
                                       ? lengthened(rows, list.length)
                                       : sliced(rows, {{0, index(rows, -1), index(rows, kPastEnd), 1, 1}}));
    }
    results.resize(outputs_.size());
    return results;
  }

 private:
  enum class Role {
    kInvariant,
    kCounter,  // It goes up by 1.
    kCarried,
    kFilled,    // A new list whose items the steps set in order, and do not read.
    kReplaced,  // Likewise, but all set its only item.
  };

  bool is_collected(size_t state) const {
    return roles_[state] == Role::kFilled || roles_[state] == Role::kReplaced;
  }

  bool is_number(ir::Value value, double number) const {
    const ir::Node& node = body_.producer(value);
    return node.is(ir::kConstant) && body_.shape(value).empty() &&
           node.attributes.get<Tensor>("value").number(0) == number;
  }

  bool is_counter(size_t state) const {
    const ir::Node& next = body_.producer(outputs_[state]);
    const ir::Value own = body_.inputs()[state];
    if (!is_index(body_.dtype(own)) || operands_[state].rank() != 0 || !next.is(ir::kApply) ||
        next.attributes.get<ir::Function>("function") != kAdd) {
      return false;
    }
    return (next.operands[0] == own && is_number(next.operands[1], 1)) ||
           (next.operands[1] == own && is_number(next.operands[0], 1));
  }

  // The state that is that input of a region, if it is a counter.
  std::optional<size_t> counter_at(const ir::Graph& region, ir::Value value) const {
    const size_t state = std::ranges::find(region.inputs(), value) - region.inputs().begin();
    return state < roles_.size() && roles_[state] == Role::kCounter ? std::optional(state) : std::nullopt;
  }

  // A value of the condition, if it is the same at all steps.
  std::optional<Value> invariant(ir::Value value) const {
    const std::vector<bool> is_source = ir::ancestors_of(condition_, {value});
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (roles_[i] != Role::kInvariant && is_source[condition_.inputs()[i].node]) return std::nullopt;
    }
    return translate(graph_, ir::extract(condition_, condition_.inputs(), {value}), operands_)[0];
  }

  // Whether `test` holds for just so many steps as the least of some numbers, which it adds to `limits`.
  bool find_limits(ir::Value test, Values& limits) const {
    if (const std::optional<Value> steady = invariant(test)) return entries_of(*steady) == Sizes{1};
    const ir::Node& node = condition_.producer(test);
    if (node.is(ir::kSqueeze) || node.is(ir::kReshape)) return find_limits(node.operands[0], limits);
    if (!node.is(ir::kApply)) return false;
    const auto function = node.attributes.get<ir::Function>("function");
    if (function == kAnd)
      return find_limits(node.operands[0], limits) && find_limits(node.operands[1], limits);
    if (function != kLess && function != kLessEqual) return false;
    const std::optional<size_t> counter = counter_at(condition_, node.operands[0]);
    const std::optional<Value> end = invariant(node.operands[1]);
    if (!counter || !end) return false;
    limits.push_back(as_scalar(*end) - as_scalar(operands_[*counter]) +
                     index(*end, function == kLess ? 0 : 1));
    return true;
  }

  // The items of a list that is only written are outputs of the steps, which ONNX stacks.
  void classify_list(size_t state) {
    const List& list = *operands_[state].list;
    const ir::Node& write = body_.producer(outputs_[state]);
    const ir::ValueMap<int> uses = ir::count_uses(body_);
    if (list.rows || !(write.is(ir::kSetItem) || write.is(ir::kPush)) ||
        write.operands[0] != body_.inputs()[state] || uses[write.operands[0]] != 1 ||
        uses[outputs_[state]] != 1 || ir::count_uses(condition_)[condition_.inputs()[state]] != 0) {
      return;
    }
    const Size length = entries_of(list.length)[0];
    const std::optional<size_t> counter = counter_at(body_, write.operands.back());
    if (write.is(ir::kPush) ? length == 0 : counter && entries_of(operands_[*counter])[0] == 0) {
      roles_[state] = Role::kFilled;
    } else if (write.is(ir::kSetItem) && length == 1 && is_number(write.operands[2], 0)) {
      roles_[state] = Role::kReplaced;
    } else {
      return;
    }
    outputs_[state] = write.operands[1];
  }

  // Any other list is carried whole, so it must have rows from the start. A trial step shows their shape.
  void fill_carried_lists() {
    const auto is_blank = [&](size_t i) {
      return roles_[i] == Role::kCarried && operands_[i].list && !operands_[i].list->rows;
    };
    if (std::ranges::none_of(counting(0, std::ssize(roles_)), is_blank)) return;
    const Values next = advance(operands_);
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (!is_blank(i)) continue;
      const List& list = *operands_[i].list;
      const Value rows = rows_of(*next[i].list, list.item_shape);
      operands_[i] =
          with_rows(list, zero_rows(list, vector_of(graph_, part_of(rows.shape(), 1, rows.rank()))));
    }
  }

  Values carried(const Values& values) const {
    Values states;
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (roles_[i] != Role::kCarried) continue;
      states.push_back(values[i].list ? rows_of(*values[i].list, values[i].list->item_shape) : values[i]);
    }
    return states;
  }

  // All the operands, after so many steps.
  Values at_step(const Value& number, const Values& states) const {
    Values values = operands_;
    auto state = states.begin();
    for (size_t i = 0; i < roles_.size(); ++i) {
      Value& value = values[i];
      if (roles_[i] == Role::kCounter) value = value + cast(number, value.dtype());
      if (roles_[i] == Role::kCarried) value = value.list ? with_rows(*value.list, *state++) : *state++;
    }
    return values;
  }

  // The same after one more, with its item in the place of a list that is collected.
  Values advance(Values values) const {
    std::ranges::move(translate(graph_, *step_, values), values.begin());
    return values;
  }

  Graph& graph_;
  Values operands_;
  const ir::Graph& condition_;
  const ir::Graph& body_;
  std::vector<Role> roles_;
  ir::Values outputs_;
  ir::Region step_;  // The body, with those outputs.
  Value steps_;      // Absent, unless counters decide it.
};

Values branch(const Call& call) {
  Graph& graph = call.graph;
  const Value predicate = reshape(call.operands.back(), Sizes{});
  const auto take = [&](const char* way) {
    return translate(graph, *call.get<ir::Region>(way), call.operands);
  };
  if (predicate.is_constant()) return take(entries_of(predicate)[0] == 1 ? "then" : "else");
  const int64_t symbols = std::ssize(graph.origins);
  Values results;
  const auto nest = [&](const char* way) {
    return graph.nest([&] {
      Values outputs = results = take(way);
      for (Value& x : outputs) x = x.list ? rows_of(*x.list, x.list->item_shape) : x;
      return outputs;
    });
  };
  const Subgraph first = nest("then");
  const Subgraph second = nest("else");
  std::vector<Slot> types;
  for (size_t i = 0; i < results.size(); ++i) {
    types.push_back(seen_from_outside(graph.slots[graph.bodies[first.body].outputs[i]], symbols));
    widen(types[i].shape, graph.slots[graph.bodies[second.body].outputs[i]].shape);
  }
  const Values chosen =
      graph.add("If", {predicate}, types, {{"then_branch", first}, {"else_branch", second}});
  for (size_t i = 0; i < results.size(); ++i) {
    const List list = {chosen[i].dtype(), {}, index(predicate, -1)};
    results[i] = results[i].list ? with_rows(list, chosen[i]) : chosen[i];
  }
  return results;
}

}  // namespace

Values repeat(const Value& steps, const Values& states,
              FunctionRef<Values(const Value& number, const Values& states)> step) {
  return add_loop(steps, {}, states, step);
}

void add_control_rules(Rules& rules) {
  rules[&ir::kLoop] = [](const Call& call) { return Loop(call).results(); };
  rules[&ir::kBranch] = branch;
}

}  // namespace wootz::formats::onnx::writing

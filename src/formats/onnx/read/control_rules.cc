// Branches, loops and sequences. A subgraph is spelled in the draft like any other nodes, on placeholders for
// its inputs, and then cut out as a region that also takes what it reads from around it.

#include <set>

#include "formats/onnx/read/rule.h"
#include "formats/onnx/read/storage.h"
#include "ir/ops/control.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/splice.h"

namespace wootz::formats::onnx::reading {
namespace {

Terms operator+(Terms front, const Terms& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Terms part_of(const Terms& terms, int64_t first, int64_t last) {
  return {terms.begin() + first, terms.begin() + last};
}

// What `results` read that is older than the node `first`, or is stored; but for constants, which are copied.
Terms find_captures(const Terms& results, int first) {
  Draft& draft = Draft::of(results.at(0));
  std::set<ir::Value> seen;
  Terms captures;
  for (ir::Values stack = results.values(); !stack.empty();) {
    const ir::Value value = stack.back();
    stack.pop_back();
    const ir::Node& producer = draft.graph().producer(value);
    if (!seen.insert(value).second || producer.is(ir::kConstant)) continue;
    if (value.node < first || draft.fact(value).is_stored) {
      captures.push_back({&draft, value});
    } else {
      stack.insert(stack.end(), producer.operands.begin(), producer.operands.end());
    }
  }
  return captures;
}

ir::Region region(const Terms& inputs, const Terms& results) {
  return std::make_shared<const ir::Graph>(
      ir::extract(results.at(0).builder->graph(), inputs.values(), results.values()));
}

// What holds for a value that is either of two.
Fact either(const Fact& a, const Fact& b) {
  Fact common{.item_dtype = a.shape ? a.item_dtype : b.item_dtype};
  if (!a.shape || !b.shape || a.shape->rank() != b.shape->rank()) return common;
  common.shape = a.shape;
  for (int64_t axis = 0; axis < a.shape->rank(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*common.shape)[axis] = kAny;
  }
  return common;
}

Fact rank_only(const Fact& known) {
  return {.shape = known.shape ? std::optional(Shape(known.shape->size(), kAny)) : std::nullopt,
          .item_dtype = known.item_dtype};
}

Term condition_of(Term x) { return scalar(cast(x, DType::kBool)); }

Terms branch(const Site& in) {
  const Term condition = condition_of(in[0]);
  const auto way = [&](bool holds) {
    return in.surroundings.add_subgraph(in.graph(holds ? "then_branch" : "else_branch"), {});
  };
  if (const std::optional<double> known = find_number(condition)) return way(*known != 0);
  const int first = in.draft.graph().size();
  const Terms if_true = way(true), if_false = way(false);
  require(!if_true.empty() && if_true.size() == if_false.size(), "its branches give ", if_true.size(),
          " and ", if_false.size(), " outputs");
  const Terms captures = find_captures(if_true + if_false, first);
  Terms results = call_all(ir::kBranch, captures + condition,
                           {{"then", region(captures, if_true)}, {"else", region(captures, if_false)}});
  for (size_t i = 0; i < results.size(); ++i)
    in.draft.assume(results[i].value, either(fact(if_true[i]), fact(if_false[i])));
  return results;
}

// The fact of a list has only the rank of its latest item, and reading an item checks that.
Term as_list(Term list, DType dtype, std::optional<Shape> item) {
  Draft::of(list).assume(list.value, rank_only({.shape = std::move(item), .item_dtype = dtype}));
  return list;
}

Term new_list(Draft& draft, DType dtype, std::optional<Term> length = std::nullopt) {
  const Term unknown = {&draft, draft.index(-1)};
  return as_list(
      call(ir::kNewList, {unknown, length.value_or(unknown.index(0)), unknown}, {{"dtype", dtype}}), dtype,
      {});
}

Term pushed(Term list, Term item) {
  return as_list(call(ir::kPush, {list, item}), item.dtype(), fact(item).shape);
}

Term item_at(Term list, Term place) {
  const Term item = call(ir::kGetItem, {list, place, list.index(-1)}, {{"dtype", fact(list).item_dtype}});
  return fact(list).shape ? with_rank(item, rank(list)) : item;
}

// The items of a list, which are like `item`, along a new first axis.
Term stacked(Term list, const Fact& item, DType dtype) {
  const Term shape = item.is_fixed() ? list.indices(*item.shape) : list.index(-1);
  const Term stack = call(ir::kStack, {list, shape}, {{"dtype", dtype}, {"length", -1}});
  if (item.shape) Draft::of(list).assume(stack.value, {Shape{kAny} + *item.shape});
  return stack;
}

Term with_first_axis_at(Term x, int64_t axis) {
  if (axis == 0) return x;
  Dims order = count_up(1, rank(x));
  order.insert(order.begin() + normalize_axis(axis, rank(x)), 0);
  return transposed(x, order);
}

// A step gives the next states, and then values that are stacked.
struct Step {
  Terms results;
  std::optional<Term> goes_on = {};  // If the step decides whether there is another.
};

// Runs for at most `count` steps, if `starts`. Gives the last states, and then the stacks.
Terms iterate(Draft& draft, Term count, Term starts, const Terms& states, bool keep_shapes,
              FunctionRef<Step(Term number, Term is_on, const Terms& states)> spell) {
  const int first = draft.graph().size();
  const Term number = draft.placeholder(DType::kInt64, {Shape{}});
  const Term is_on = draft.placeholder(DType::kBool, {Shape{}});
  Terms now;
  for (const Term state : states)
    now.push_back(
        draft.placeholder(state.dtype(), keep_shapes ? Fact{fact(state).shape} : rank_only(fact(state))));
  const Step step = spell(number, is_on, now);
  const int64_t carried = std::ssize(states);
  require(carried <= std::ssize(step.results), "its body gives too few outputs");

  Terms before = states, next;
  for (int64_t i = 0; i < carried; ++i) {  // What was taken for known of a state is checked.
    const Term state = step.results[i];
    const bool has_rank = state.dtype() != DType::kList && fact(now[i]).shape;
    next.push_back(!has_rank     ? state
                   : keep_shapes ? with_shape_of(now[i], state)
                                 : with_rank(state, rank(now[i])));
  }
  for (const Term item : part_of(step.results, carried, std::ssize(step.results))) {
    before.push_back(new_list(draft, item.dtype(), step.goes_on ? std::nullopt : std::optional(count)));
    now.push_back(draft.placeholder(DType::kList, {}));
    next.push_back(step.goes_on ? pushed(now.back(), item)
                                : call(ir::kSetItem, {now.back(), item, number}, {{"grows", false}}));
  }
  // A loop is one kernel only if its counter alone ends it.
  const Term holds = step.goes_on ? both(number < count, is_on) : number < count;
  const Terms changing = now + number + is_on;
  const Terms results = next + (number + 1) + step.goes_on.value_or(is_on);
  const Terms captures = find_captures(results + holds, first);
  const Terms last = call_all(
      ir::kLoop, before + count.index(0) + starts + captures,
      {{"condition", region(changing + captures, holds)}, {"body", region(changing + captures, results)}});
  Terms outputs;
  for (int64_t i = 0; i < std::ssize(step.results); ++i) {
    const Fact& known = fact(step.results[i]);
    if (i < carried)
      draft.assume(last[i].value, last[i].dtype() == DType::kList ? known : either(fact(states[i]), known));
    outputs.push_back(i < carried ? last[i] : stacked(last[i], known, step.results[i].dtype()));
  }
  return outputs;
}

Terms loop(const Site& in) {
  const Term zero = {&in.draft, in.draft.index(0)};
  const Term count = in.has(0) ? maximum(scalar(to_int64(in[0])), zero) : zero.index(INT64_MAX);
  const Term starts = in.has(1) ? condition_of(in[1]) : zero < 1;
  require(in.has(0) || in.has(1), "it has neither a count nor a condition, and would never end");
  Terms states;
  for (int i = 2; i < in.size(); ++i) states.push_back(in[i]);
  const auto spell = [&](Term number, Term is_on, const Terms& now) -> Step {
    const Terms results = in.surroundings.add_subgraph(in.graph("body"), Terms{number, is_on} + now);
    require(!results.empty(), "its body gives no condition");
    const Term goes_on = condition_of(results[0]);
    const bool decides = in.has(1) && goes_on.value != is_on.value && find_number(goes_on) != 1;
    require(decides || in.has(0), "its condition never changes, so it would never end");
    return {part_of(results, 1, std::ssize(results)), decides ? std::optional(goes_on) : std::nullopt};
  };
  return iterate(in.draft, find_number(starts) == 1 ? count : select(starts, count, zero), starts, states,
                 false, spell);
}

Terms scan_node(const Site& in) {
  decline_unless(in.opset >= 9, "of opset 8");
  const int64_t sequences = in.integer("num_scan_inputs");
  require(0 < sequences && sequences <= in.size(), "it cannot scan ", sequences, " of its ", in.size(),
          " inputs");
  const int64_t carried = in.size() - sequences;
  const auto entry = [&](const char* attribute, size_t number) {
    const Dims entries = in.integers(attribute, {});
    return number < entries.size() ? entries[number] : 0;
  };
  const auto oriented = [&](Term x, const char* attribute, int64_t number) {
    return entry(attribute, number) != 0 ? call(ir::kReverse, {x, x.indices({0})}) : x;
  };
  const Terms inputs = in.all();
  Terms stacks;
  for (int64_t i = 0; i < sequences; ++i) {
    const Term x = inputs[carried + i];
    Dims order = count_up(0, rank(x));
    const auto steps = order.begin() + normalize_axis(entry("scan_input_axes", i), rank(x));
    std::rotate(order.begin(), steps, steps + 1);
    stacks.push_back(oriented(transposed(x, order), "scan_input_directions", i));
  }
  Terms results = scan(part_of(inputs, 0, carried), stacks,
                       [&](const Terms& now) { return in.surroundings.add_subgraph(in.graph("body"), now); });
  for (int64_t i = 0; carried + i < std::ssize(results); ++i) {
    Term& stack = results[carried + i];
    stack = with_first_axis_at(oriented(stack, "scan_output_directions", i), entry("scan_output_axes", i));
  }
  return results;
}

Term empty_sequence(const Site& in) {
  const DataType type = in.has("dtype") ? in.type("dtype") : DataType::kFloat;
  decline_unless(find_dtype(type) && !is_foreign(type), "of ", name_of(type));
  return new_list(in.draft, *find_dtype(type));
}

Term sequence_of(const Site& in) {
  Term list = new_list(in.draft, in[0].dtype());
  for (const Term item : in.all()) list = pushed(list, item);
  return list;
}

Term insert(const Site& in) {
  decline_unless(!in.has(2), "at a position");
  return pushed(in[0], in[1]);
}

Term item(Term list, Term place) {
  return item_at(list, from_start(scalar(to_int64(place)), call(ir::kListLength, list)));
}

// The items must be of one shape.
Term join_sequence(const Site& in) {
  const int64_t axis = in.integer("axis");
  const Term stack = with_rank(stacked(in[0], {}, fact(in[0]).item_dtype), rank(in[0]) + 1);
  if (in.flag("new_axis")) return with_first_axis_at(stack, axis);
  const int64_t at = normalize_axis(axis, rank(in[0]));
  const Term x = with_first_axis_at(stack, at);
  return reshaped(x, list_of({sizes_of(x, 0, at), length_of(x, at) * length_of(x, at + 1),
                              sizes_of(x, at + 2, rank(x))}));
}

// Where the length is fixed, as it is when PyTorch splits or unbinds.
Term split_to_sequence(const Site& in) {
  constexpr int64_t kMostPieces = 1 << 10;
  const int64_t axis = normalize_axis(in.integer("axis", 0), rank(in[0])), length = known_shape(in[0])[axis];
  Dims sizes = in.has(1) ? known_integers(in[1], "sizes") : Dims{1};
  if (!in.has(1) || rank(in[1]) == 0) {
    const int64_t each = sizes[0];
    require(0 < each && each <= kMaxCount, "its pieces have the size ", each);
    decline_unless(length != kAny && length / each < kMostPieces, "along an axis that is long or not fixed");
    sizes.assign(divide_up(length, each), each);
  }
  Term list = new_list(in.draft, in[0].dtype());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(0 <= size && size <= kMaxCount, "a piece has the size ", size);
    const Term piece = nn::slice(in[0], axis, start, start + size, 1);
    list = pushed(list, in.has(1) || in.flag("keepdims", true) ? piece : nn::squeeze(piece, axis));
    start += size;
  }
  return list;
}

}  // namespace

Terms scan(const Terms& states, const Terms& sequences, FunctionRef<Terms(const Terms&)> body) {
  Draft& draft = Draft::of(sequences.at(0));
  Terms lists;
  for (const Term sequence : sequences) lists.push_back(call(ir::kUnstack, {sequence, sequence.index(-1)}));
  const auto spell = [&](Term number, Term /*is_on*/, Terms now) -> Step {
    for (size_t i = 0; i < sequences.size(); ++i) {
      now.push_back(
          call(ir::kGetItem, {lists[i], number, number.index(-1)}, {{"dtype", sequences[i].dtype()}}));
      draft.assume(now.back().value, {known_shape(sequences[i]).slice(1, rank(sequences[i]))});
    }
    return {body(now)};
  };
  const Term count = length_of(sequences[0], 0);
  return iterate(draft, count, count.index(0) < 1, states, true, spell);
}

void add_control_rules(Rules& rules) {
  rules.add(0, {
                   {"If", "else_branch then_branch", branch},
                   {"Scan",
                    "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
                    "scan_output_directions",
                    scan_node},
                   {"SequenceConstruct", "", by<sequence_of>},
                   {"SequenceEmpty", "dtype", by<empty_sequence>},
                   {"SplitToSequence", "axis keepdims", by<split_to_sequence>},
               });
  rules.add(kOnSequences,
            {
                {"ConcatFromSequence", "axis new_axis", by<join_sequence>},
                {"Loop", "body", loop},
                {"SequenceAt", "", [](Term list, Term place) { return item(list, place); }},
                {"SequenceInsert", "", by<insert>},
                {"SequenceLength", "", [](Term list) { return with_rank(call(ir::kListLength, list), 0); }},
            });
}

}  // namespace wootz::formats::onnx::reading

// Finds a loop's counters, and runs its condition on them to count its steps.

#include "base/error.h"
#include "ir/interpreter.h"
#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "passes/lowering.h"
#include "passes/passes.h"

namespace wootz::passes {

using namespace ir;

namespace {

std::optional<int64_t> known_integer(Builder& builder, const Symbol& symbol) {
  const Value* value = std::get_if<Value>(&symbol);
  if (value == nullptr || !is_index(builder.dtype(*value)) || !builder.is_known(*value) ||
      !builder.shape(*value).empty()) {
    return std::nullopt;
  }
  return builder.evaluate_index(*value);
}

std::optional<Counter> as_counter(Builder& builder, const Graph& body, const Symbols& operands, int state) {
  const std::optional<int64_t> first = known_integer(builder, operands[state]);
  const Node& next = body.producer(body.outputs()[state]);
  if (!first || !next.is(kApply)) return std::nullopt;
  const auto function = next.attributes.get<Function>("function");
  const bool is_second = function == Function::kAdd && next.operands[1] == body.inputs()[state];
  if ((function != Function::kAdd && function != Function::kSubtract) ||
      next.operands[is_second ? 1 : 0] != body.inputs()[state]) {
    return std::nullopt;
  }
  const Value other = next.operands[is_second ? 0 : 1];
  const size_t input = std::ranges::find(body.inputs(), other) - body.inputs().begin();
  std::optional<int64_t> stride;
  if (body.producer(other).is(kConstant)) {
    stride = known_integer(builder, builder.constant(body.producer(other).attributes.get<Tensor>("value")));
  } else if (body.outputs().size() <= input && input < operands.size()) {
    stride = known_integer(builder, operands[input]);
  }
  if (!stride) return std::nullopt;
  return Counter{state, *first,
                 function == Function::kAdd ? *stride : evaluate(Function::kNegate, *stride, int64_t{0})};
}

// The condition as a fixed graph. Its first inputs are the counters, and it reads no others.
Graph fix_condition(Builder& builder, const Node& loop, const Symbols& operands,
                    const std::vector<Counter>& counters) {
  const Graph& condition = *loop.attributes.get<Region>("condition");
  const ValueMap<int> uses = count_uses(condition);
  Builder fixed(Graph::Kind::kFixed);
  Symbols inputs(operands.size());
  for (const Counter& counter : counters)
    inputs[counter.state] = fixed.input(builder.graph().type(std::get<Value>(operands[counter.state])));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (uses[condition.inputs()[i]] == 0 || std::get<Value>(inputs[i]) != Value{}) continue;
    const Value* value = std::get_if<Value>(&operands[i]);
    require_regular(value != nullptr, "the condition reads a list");
    inputs[i] = i >= loop.results.size() && is_small_and_known(builder, *value)
                    ? fixed.constant(builder.evaluate(*value))
                    : fixed.input(builder.graph().type(*value));
  }
  const Value result = std::get<Value>(Lowerer(fixed, false).lower(condition, inputs)[0]);
  Graph graph = prune(std::move(fixed).finish({result}));
  const ValueMap<int> reads = count_uses(graph);
  for (size_t i = counters.size(); i < graph.inputs().size(); ++i)
    require_regular(reads[graph.inputs()[i]] == 0, "the condition reads more than counters");
  return graph;
}

}  // namespace

Course find_course(Builder& builder, const Node& loop, const Symbols& operands) {
  Course course;
  for (int state = 0; state < std::ssize(loop.results); ++state) {
    if (const auto counter = as_counter(builder, *loop.attributes.get<Region>("body"), operands, state))
      course.counters.push_back(*counter);
  }
  const Graph condition = fix_condition(builder, loop, operands, course.counters);
  std::vector<Tensor> inputs;
  for (const Value input : condition.inputs())
    inputs.emplace_back(condition.dtype(input), condition.shape(input));
  for (;; ++course.steps) {
    for (size_t i = 0; i < course.counters.size(); ++i)
      inputs[i] = Tensor::of_indices(inputs[i].dtype(), {}, {course.counters[i].at(course.steps)});
    if (!is_true(interpret(condition, inputs)[0])) return course;
    if (course.steps == kMaxSteps) {
      fail(ErrorCode::kOutOfMemory, loop.label(), ": it takes more than ", kMaxSteps,
           " steps. In a TensorFlow program, WOOTZ=off lifts this limit");
    }
  }
}

}  // namespace wootz::passes

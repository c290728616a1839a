// PyTorch's models often read `outputs[:, -1]` of a bidirectional layer, for which the backward direction
// needs only its first step.

#include <numeric>

#include "ir/ops/indexing.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;
using namespace ir::recurrent;

namespace {

// Tracing an element through one node takes some tens of cycles.
constexpr int64_t kMaxTraced = 1 << 18;

// The elements of a value that an output may depend on.
struct Need {
  bool all = false;
  std::vector<int64_t> places;

  void add(int64_t place) {
    all = all || std::ssize(places) == kMaxTraced;
    if (!all) places.push_back(place);
  }
};

bool gives_sequences(const Node& node) {
  return node.is(kRecurrent) && RecurrentOptions::of(node.attributes).sequences;
}

// The ids of a kTake, if they are known and valid.
const Tensor* known_ids(const Graph& graph, const Node& take) {
  const Node& origin = graph.producer(unaliased(graph, take.operands[1]));
  if (!origin.is(kConstant)) return nullptr;
  const Tensor& ids = origin.attributes.get<Tensor>("value");
  const auto length = static_cast<double>(graph.shape(take.operands[0])[2]);
  for (int64_t i = 0; i < ids.count(); ++i) {
    if (ids.number(i) < 0 || ids.number(i) >= length) return nullptr;
  }
  return &ids;
}

bool only_moves(const Graph& graph, const Node& node) {
  return node.is(kAlias) || node.is(kWindow) || node.is(kJoin) || (node.is(kTake) && known_ids(graph, node));
}

// Adds to the needs of a move's operands the elements that go to `places` of its result.
void trace(const Graph& graph, const Node& node, const std::vector<int64_t>& places, ValueMap<Need>& needs) {
  Need& first = needs[node.operands[0]];
  const Shape& result = node.results[0].shape.value();
  if (node.is(kAlias)) {
    for (const int64_t place : places) first.add(place);
  } else if (node.is(kWindow)) {
    const Window window = Window::of(node.attributes).collapsed();
    for (const int64_t place : places) first.add(window.locate(place));
  } else if (node.is(kTake)) {
    const Tensor& ids = *known_ids(graph, node);
    const int64_t length = graph.shape(node.operands[0])[2];
    const int64_t outer = result[1], picks = result[2], inner = result[3];
    for (const int64_t place : places) {
      const int64_t block = place / inner / picks, pick = place / inner % picks;
      const auto id = static_cast<int64_t>(ids.number(block / outer * picks + pick));
      first.add((block * length + id) * inner + place % inner);
    }
    needs[node.operands[1]].all = true;
  } else {
    int64_t left = 0;
    for (const Value part : node.operands) {
      const int64_t width = graph.shape(part)[1];
      for (const int64_t place : places) {
        const int64_t column = place % result[1] - left;
        if (column >= 0 && column < width) needs[part].add(place / result[1] * width + column);
      }
      left += width;
    }
  }
}

ValueMap<Need> find_needs(const Graph& graph) {
  ValueMap<bool> holds_steps(graph);
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    const bool reads_steps = std::ranges::any_of(node.operands, [&](Value x) { return holds_steps[x]; });
    if (gives_sequences(node) || (reads_steps && only_moves(graph, node))) holds_steps[{id, 0}] = true;
  }

  ValueMap<Need> needs(graph);
  for (const Value output : graph.outputs()) needs[output].all = true;
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    const Value result{id, 0};
    if (!node.results.empty() && holds_steps[result] && !node.is(kRecurrent)) {
      Need need = std::move(needs[result]);
      const int64_t count = graph.count(result);
      if (need.all && count < graph.count(node.operands[0]) && count <= kMaxTraced) {
        need = {.all = false, .places = std::vector<int64_t>(count)};
        std::iota(need.places.begin(), need.places.end(), 0);
      }
      if (!need.all) {
        trace(graph, node, need.places, needs);
        continue;
      }
    }
    for (const Value operand : node.operands) needs[operand].all = true;
  }
  return needs;
}

// How many steps the node must take, if that is fewer than all.
std::optional<int64_t> fewer_turns(const Graph& graph, int id, const ValueMap<Need>& needs) {
  if (!gives_sequences(graph.node(id))) return std::nullopt;
  if (needs[{id, kOutput}].all) return std::nullopt;
  for (const int result : {kH, kC, kReserve}) {
    if (const Need& need = needs[{id, result}]; need.all || !need.places.empty()) return std::nullopt;
  }
  const Shape& shape = graph.shape({id, kOutput});
  int64_t turns = 1;
  for (const int64_t place : needs[{id, kOutput}].places)
    turns = std::max(turns, place / shape[2] % shape[1] + 1);
  return turns < shape[1] ? std::optional(turns) : std::nullopt;
}

// Steps [first, first + count) of a tensor [batch, steps, ...].
Window steps_of(const Shape& shape, int64_t first, int64_t count) {
  Window window = Window::whole(shape);
  window.shape[1] = count;
  window.offset = first * window.strides[1];
  return window;
}

// Zeros stand in for the outputs of the steps that are left out.
Values add_shortened(Builder& builder, const Node& node, Values operands, int64_t turns) {
  builder.set_source(node.source);
  const Shape& shape = node.results[kOutput].shape.value();
  const int64_t first = RecurrentOptions::of(node.attributes).reverse ? shape[1] - turns : 0;
  for (const int operand : {kX, kMask}) {
    Value& x = operands[operand];
    if (is_present(builder.shape(x))) x = read_window(builder, x, steps_of(builder.shape(x), first, turns));
  }
  Values results = copy_node(builder, node, std::move(operands));
  const Value zero = builder.scalar(DType::kFloat32, 0);
  results[kOutput] = embed(builder, results[kOutput], zero, steps_of(shape, 0, turns), shape);
  return results;
}

}  // namespace

Graph cut_steps(const Graph& graph) {
  const ValueMap<Need> needs = find_needs(graph);
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (const std::optional<int64_t> turns = fewer_turns(graph, id, needs)) {
      mapped.set(id, add_shortened(builder, node, mapped.at(node.operands), *turns));
    } else if (!node.is(kInput)) {
      keep_node(builder, graph, id, mapped);
    }
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace wootz::passes

// A weight's gradient is a state to which each step adds a small product. The sum of those products is one
// large product of the stacks of their operands. What is left of the loop then seldom mixes the rows of the
// batch.

#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/scan_editor.h"

namespace wootz::passes {

using namespace ir;

namespace {

bool computes(const Node& node, const Op& op, Function function) {
  return node.is(op) && node.attributes.get<Function>("function") == function;
}

// Whether the sum of its results is its result for the sums of its operands.
bool is_linear(const Node& node) {
  return node.is(kAlias) || node.is(kWindow) || node.is(kEmbed) || node.is(kJoin) ||
         computes(node, kElementwise, Function::kAdd) || computes(node, kElementwise, Function::kSubtract) ||
         computes(node, kElementwise, Function::kNegate);
}

bool contracts(const Node& node) { return node.is(kGemm) || node.is(kReduceMiddle) || node.is(kScatterAdd); }

// Whether the sum of its results is its result for its operands' stacks, merged with the axis that it sums
// over.
bool sums_rows(const Graph& body, const Node& node) {
  const auto is_single = [&](Value operand) { return body.shape(operand)[0] == 1; };
  if (node.is(kGemm)) {
    return node.attributes.get<bool>("transpose_a") && !node.attributes.get<bool>("transpose_b") &&
           std::ranges::all_of(node.operands, is_single);
  }
  return node.is(kScatterAdd) ||
         (computes(node, kReduceMiddle, Function::kAdd) && is_single(node.operands[0]));
}

class Sinker {
 public:
  Sinker(Builder& builder, const Node& node)
      : builder_(builder),
        editor_(builder, node),
        body_(editor_.body()),
        steps_(editor_.scan().steps),
        terms_(editor_.state_count()),
        stays_(body_.size()),
        sinks_(body_.size()),
        summed_(body_),
        stacked_(body_),
        sums_(body_) {}

  std::optional<Values> run() && {
    find_accumulators();
    find_sinking();
    const Values border = find_border();
    if (!fits(border)) return std::nullopt;
    std::vector<bool> states;
    states.reserve(terms_.size());
    for (const Values& terms : terms_) states.push_back(terms.empty());
    editor_.rebuild(states, border);
    for (int id = 0; id < body_.size(); ++id) {
      if (stacked_[{id, 0}] && sinks_[id]) editor_.move(id);
      for (Value value{id, 0}; value.index < std::ssize(body_.node(id).results); ++value.index) {
        if (summed_[value]) sums_[value] = add_sum(value);
      }
    }
    Values results;
    for (size_t i = 0; i < body_.outputs().size(); ++i)
      results.push_back(i < states.size() ? last_value(i) : editor_.stack(body_.outputs()[i]));
    return results;
  }

 private:
  // An accumulator is a state that is only added to, and has a term that sums many elements into one.
  void find_accumulators() {
    const ValueMap<int> uses = count_uses(body_);
    ValueMap<int> consumers(body_, -1);
    std::vector<bool> is_heavy(body_.size());
    for (int id = 0; id < body_.size(); ++id) {
      const Node& node = body_.node(id);
      is_heavy[id] = contracts(node) || body_.count({id, 0}) == 1;
      for (const Value operand : node.operands) {
        consumers[operand] = id;
        if (is_linear(node) && is_heavy[operand.node]) is_heavy[id] = true;
      }
    }
    for (size_t i = 0; i < terms_.size(); ++i) {
      Value total = editor_.state(i);
      Values terms;
      while (uses[total] == 1 && consumers[total] >= 0) {
        const Node& node = body_.node(consumers[total]);
        if (!node.is(kAlias) && !computes(node, kElementwise, Function::kAdd)) break;
        if (!node.is(kAlias)) terms.push_back(node.operands[node.operands[0] == total ? 1 : 0]);
        total = {consumers[total], 0};
      }
      if (total == body_.outputs()[i] && uses[total] == 1 && body_.dtype(total) == DType::kFloat32 &&
          std::ranges::any_of(terms, [&](Value term) { return is_heavy[term.node]; })) {
        terms_[i] = terms;
      }
    }
  }

  // Products and reductions that no other state needs go after the loop, with all that follows from them.
  void find_sinking() {
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (terms_[i].empty()) stays_[body_.outputs()[i].node] = true;
    }
    for (int id = body_.size() - 1; id >= 0; --id) {
      if (!stays_[id]) continue;
      for (const Value operand : body_.node(id).operands) stays_[operand.node] = true;
    }
    for (int id = 0; id < body_.size(); ++id) {
      const Node& node = body_.node(id);
      const bool follows = std::ranges::any_of(
          node.operands, [&](Value operand) { return sinks_[operand.node] && editor_.varies(operand); });
      sinks_[id] = node.results.size() == 1 && editor_.can_move(id) &&
                   (!editor_.varies({id, 0}) || (!stays_[id] && (contracts(node) || follows)));
    }
  }

  bool passes_sum_on(Value value) const { return !stays_[value.node] && is_linear(body_.producer(value)); }
  bool sums_stacks(Value value) const {
    return !stays_[value.node] && sums_rows(body_, body_.producer(value));
  }

  // Marks the sums and stacks that are needed after the loop, and gives those that the loop must make.
  Values find_border() {
    for (const Values& terms : terms_) {
      for (const Value term : terms) summed_[term] = true;
    }
    for (size_t i = terms_.size(); i < body_.outputs().size(); ++i) stacked_[body_.outputs()[i]] = true;
    Values border;
    for (int id = body_.size() - 1; id >= 0; --id) {
      const Node& node = body_.node(id);
      const auto mark_operands = [&](ValueMap<bool>& marks) {
        for (const Value operand : node.operands) marks[operand] = true;
      };
      for (Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
        if (summed_[value] && passes_sum_on(value)) {
          mark_operands(summed_);
        } else if (summed_[value] && sums_stacks(value)) {
          mark_operands(stacked_);
        } else if (summed_[value]) {
          stacked_[value] = true;
        }
        if (!stacked_[value] || editor_.is_outside(value)) continue;
        sinks_[id] ? mark_operands(stacked_) : border.push_back(value);
      }
    }
    return border;
  }

  // A gradient may take as much memory again as its forward loop left for it.
  bool fits(const Values& border) const {
    int64_t spare = kMaxExtraStackBytes;
    for (const Value input : body_.inputs()) {
      if (editor_.varies(input) && !editor_.recurs(input)) spare += editor_.stack_bytes(input);
    }
    for (size_t i = terms_.size(); i < body_.outputs().size(); ++i)
      spare += editor_.stack_bytes(body_.outputs()[i]);
    for (const Value value : border) spare -= editor_.stack_bytes(value);
    for (int id = 0; id < body_.size(); ++id) {
      if (stacked_[{id, 0}] && sinks_[id] && contracts(body_.node(id))) spare -= editor_.stack_bytes({id, 0});
    }
    return spare >= 0;
  }

  Value add_sum(Value value) {
    const Node& node = body_.producer(value);
    builder_.set_source(node.source);
    if (passes_sum_on(value)) return copy_node(builder_, node, sums_.at(node.operands))[0];
    if (!sums_stacks(value)) {
      const Value stack = alias(builder_, editor_.stack(value), {1, steps_, body_.count(value)});
      return alias(builder_, builder_.add(kReduceMiddle, {stack}, {{"function", Function::kAdd}}),
                   body_.shape(value));
    }
    Values operands;
    for (const Value operand : node.operands) {
      Shape tall =
          node.is(kScatterAdd) && !operands.empty() ? Shape{body_.count(operand)} : body_.shape(operand);
      tall[node.is(kScatterAdd) ? 0 : 1] *= steps_;
      operands.push_back(alias(builder_, editor_.stack(operand), tall));
    }
    return copy_node(builder_, node, operands)[0];
  }

  Value last_value(size_t state) {
    if (terms_[state].empty()) return editor_.last_value(state);
    Value total = editor_.first_value(state);
    for (const Value term : terms_[state])
      total = apply(builder_, Function::kAdd, {total, alias(builder_, sums_[term], builder_.shape(total))});
    return total;
  }

  Builder& builder_;
  ScanEditor editor_;
  const Graph& body_;
  const int64_t steps_;
  std::vector<Values> terms_;        // By state; none unless it is an accumulator.
  std::vector<bool> stays_, sinks_;  // By node.
  ValueMap<bool> summed_, stacked_;
  ValueMap<Value> sums_;
};

}  // namespace

Graph sink(const Graph& graph) {
  return rewrite(graph, [](Builder& builder, const Node& node) {
    return node.is(kScanLoop) ? Sinker(builder, node).run() : std::nullopt;
  });
}

}  // namespace wootz::passes

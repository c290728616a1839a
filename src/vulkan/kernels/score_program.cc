#include "vulkan/kernels/score_program.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"

namespace wootz::vulkan {
namespace {

using namespace score_codes;
using ir::Function;
using Step = ScoreProgram::Step;

std::optional<uint32_t> code_of(Function function) {
  switch (function) {
    case Function::kAdd: return kAdd;
    case Function::kSubtract: return kSubtract;
    case Function::kAnd:
    case Function::kMultiply: return kMultiply;
    case Function::kDivide: return kDivide;
    case Function::kOr:
    case Function::kMaximum: return kMaximum;
    case Function::kMinimum: return kMinimum;
    case Function::kEqual: return kEqual;
    case Function::kNotEqual: return kNotEqual;
    case Function::kLess: return kLess;
    case Function::kLessEqual: return kLessEqual;
    case Function::kExp: return kExp;
    case Function::kTanh: return kTanh;
    default: return std::nullopt;
  }
}

Step with_literal(uint32_t code, float value) { return {code, kLiteral, std::bit_cast<uint32_t>(value)}; }

// At first each node has a register of its own, and is kept in it.
class Compiler {
 public:
  Compiler(const ir::Graph& body, const Shape& scores, const ir::AttentionProducts& products)
      : body_(body), scores_(scores), products_(products) {}

  std::optional<ScoreProgram> compile() && {
    for (const ir::AttentionProducts::Sink& sink : products_.sinks) {
      const int scores = behind_spreads(sink.scores);
      compute(scores);
      load(scores);
      const auto result = static_cast<int>(body_.inputs().size()) + sink.result;
      add({sink.sums_rows ? kSumRows : kSumColumns, kNone,
           add_stack({sink.factor.operand, sink.factor.stack, true}),
           add_stack({result, sink.placement, true}), static_cast<uint32_t>(sink.placement.columns)});
    }
    if (!is_possible_) return std::nullopt;
    share_registers();
    return std::move(program_);
  }

 private:
  int holder(int id, size_t operand) const {
    return ir::unaliased(body_, body_.node(id).operands[operand]).node;
  }
  int64_t width(int id) const { return body_.count({id, 0}) / scores_.count(0, 2); }

  bool is_read(int id) const {
    return body_.node(id).is(ir::kInput) ||
           (body_.node(id).is(ir::kWindow) && body_.node(holder(id, 0)).is(ir::kInput));
  }

  // Values of rows are spread already.
  int behind_spreads(int id) const {
    return body_.node(id).is(ir::kWindow) && !is_read(id) ? holder(id, 0) : id;
  }
  int operand(int id, size_t index) const { return behind_spreads(holder(id, index)); }
  uint32_t tensor(int input) const { return ir::operand_of(body_, input); }

  void add(const Step& step) { program_.steps.push_back(step); }

  uint32_t add_stack(const ScoreProgram::Matrices& matrices) {
    program_.stacks.push_back(matrices);
    return static_cast<uint32_t>(program_.stacks.size() - 1);
  }

  Step read(int id) {
    const bool is_whole = body_.node(id).is(ir::kInput);
    const bool is_bool = body_.dtype({id, 0}) == DType::kBool;
    const uint32_t input = tensor(is_whole ? id : holder(id, 0));
    const ir::Window window =
        is_whole ? ir::Window::whole(body_.shape({id, 0})) : ir::Window::of(body_.node(id).attributes);
    if (window.offset == 0 && window.collapsed().strides == Dims{0})
      return {kLoad, is_bool ? kScalarBool : kScalar, input};
    std::optional<ir::Stack> stack = ir::Stack::of(window, {scores_[0], scores_[1], width(id)});
    if (!stack) {
      is_possible_ = false;
      return {};
    }
    if (width(id) == 1) stack->column_stride = 0;
    return {kLoad, is_bool ? kBools : kFloats, add_stack({static_cast<int>(input), *stack, false})};
  }

  // Inputs are read again for each use: registers are scarcer than the cache.
  void take(uint32_t code, int id, bool is_swapped = false) {
    if (!loads_.contains(id)) loads_[id] = read(id);
    Step step = loads_[id];
    step.code = code;
    step.is_swapped = is_swapped;
    add(step);
  }

  void load(int id) {
    if (running_ != id) take(kLoad, id);
    running_ = id;
  }

  void combine(uint32_t code, int left, int right) {
    if (running_ == right && left != right) {
      take(code, left, true);
    } else {
      load(left);
      take(code, right);
    }
  }

  void compute(int id) {
    if (is_read(id) || loads_.contains(id)) return;
    const ir::Node& node = body_.node(id);
    const auto source = std::ranges::find(products_.sources, id, &ir::AttentionProducts::Source::node);
    if (source != products_.sources.end()) {
      add({kLoad, kProduct, add_stack({source->left.operand, source->left.stack, true}),
           add_stack({source->right.operand, source->right.stack.transposed(), true}),
           static_cast<uint32_t>(source->left.stack.columns)});
    } else if (node.is(ir::kPhiloxUniform)) {
      is_possible_ = is_possible_ && width(id) == scores_[2];
      add({kLoad, kUniform, tensor(holder(id, 0)), tensor(holder(id, 1))});
    } else {
      for (size_t i = 0; i < node.operands.size(); ++i) compute(operand(id, i));
      work_on(id);
    }
    add({kKeep, kNone, static_cast<uint32_t>(id)});
    loads_[id] = {kLoad, kRegister, static_cast<uint32_t>(id)};
    running_ = id;
  }

  void work_on(int id) {
    const ir::Node& node = body_.node(id);
    if (node.is(ir::kSoftmax)) {
      load(operand(id, 0));
      for (const Step& step : {Step{kSubtract, kRowMaximum}, Step{kExp}, Step{kDivide, kRowSum}}) add(step);
      return;
    }
    const auto function = node.attributes.get<Function>("function");
    if (node.is(ir::kReduceMiddle)) {
      // The shader's maximum may drop NaN, so it only serves bools.
      is_possible_ = is_possible_ && (function == Function::kAdd || function == Function::kOr);
      load(operand(id, 0));
      add({kLoad, function == Function::kAdd ? kRowSum : kRowMaximum});
    } else if (function == Function::kSelect) {
      take(kTest, operand(id, 0));
      combine(kSelect, operand(id, 1), operand(id, 2));
    } else if (node.operands.size() == 1) {
      load(operand(id, 0));
      apply_unary(function, node.results[0].dtype);
    } else if (const std::optional<uint32_t> code = code_of(function)) {
      combine(*code, operand(id, 0), operand(id, 1));
    } else {
      is_possible_ = false;
    }
  }

  void apply_unary(Function function, DType result) {
    if (const std::optional<uint32_t> code = code_of(function)) {
      add({*code});
    } else if (function == Function::kNegate) {
      add(with_literal(kMultiply, -1));
    } else if (function == Function::kNot) {
      add(with_literal(kEqual, 0));
    } else if (function != Function::kCast) {
      is_possible_ = false;
    } else if (result == DType::kBool) {
      add(with_literal(kNotEqual, 0));
    }
  }

  // Going backwards, a node takes a register at its last use and frees it where it is kept.
  void share_registers() {
    std::map<uint32_t, uint32_t> taken;
    std::set<uint32_t> free;
    std::vector<Step> steps;
    std::ranges::reverse(program_.steps);
    for (Step step : program_.steps) {
      if (step.code == kKeep) {
        const auto entry = taken.extract(step.first);
        if (entry.empty()) continue;
        free.insert(step.first = entry.mapped());
      } else if (step.operand == kRegister) {
        if (!taken.contains(step.first)) {
          if (free.empty()) free.insert(static_cast<uint32_t>(program_.registers++));
          taken[step.first] = free.extract(free.begin()).value();
        }
        step.first = taken[step.first];
      }
      steps.push_back(step);
    }
    program_.steps.assign(steps.rbegin(), steps.rend());
  }

  const ir::Graph& body_;
  const Shape& scores_;
  const ir::AttentionProducts& products_;
  ScoreProgram program_;
  std::map<int, Step> loads_;  // By node.
  int running_ = -1;
  bool is_possible_ = true;
};

}  // namespace

std::optional<ScoreProgram> ScoreProgram::of(const ir::Graph& body, const Shape& scores,
                                             const ir::AttentionProducts& products) {
  return Compiler(body, scores, products).compile();
}

}  // namespace wootz::vulkan

#include "cpu/kernels/score_program.h"

#include <array>
#include <optional>

#include "cpu/attention_routines.h"
#include "ir/ops/attention_products.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/matmul.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"

namespace wootz::cpu {
namespace {

using enum ir::Function;

constexpr int64_t kStripFloats = 1024;
// On both sides of a strip, for whole vectors and for whole batches of random draws.
constexpr int64_t kSlackBytes = 512;

std::optional<ChainStep::Code> chain_code(const ir::Node& node) {
  using Code = ChainStep::Code;
  if (node.results[0].dtype != DType::kFloat32) return std::nullopt;
  switch (node.attributes.get<ir::Function>("function")) {
    case kAdd: return Code::kAdd;
    case kSubtract: return Code::kSubtract;
    case kMultiply: return Code::kMultiply;
    case kDivide: return Code::kDivide;
    case kMaximum: return Code::kMaximum;
    case kMinimum: return Code::kMinimum;
    case kSqrt: return Code::kSqrt;
    case kNegate: return Code::kNegate;
    case kAbs: return Code::kAbs;
    default: return std::nullopt;
  }
}

}  // namespace

class ScoreProgram::Compiler {
 public:
  Compiler(const Site& site, Layout& own, ScoreProgram& program)
      : body_(*site.node.attributes.get<ir::Region>("body")),
        routines_(site.routines),
        all_rows_(site.node.attributes.get<Shape>("scores").count(0, 2)),
        columns_(site.node.attributes.get<Shape>("scores")[2]),
        own_(own),
        program_(program) {}

  void compile(const std::vector<int>& blocks, int64_t block_rows) {
    for (const int id : blocks) {
      const int64_t row_bytes = program_.block_stride_ * size_of(DType::kFloat32);
      if (!program_.slot_of_.contains(id))
        program_.slot_of_[id] = add_slot(block_rows * row_bytes, row_bytes);
    }
    for (const int id : blocks) plan(id);
    for (const Work& work : works_) {
      if (!program_.slot_of_.contains(work.node)) program_.slot_of_[work.node] = take_slot(work.node);
      std::vector<int> slots = {program_.slot_of_[work.node]};
      for (const int operand : work.operands) slots.push_back(program_.slot_of_[operand]);
      (is_scalar(work.node) ? program_.fills_ : program_.steps_).push_back(work.make(slots));
      for (const int operand : work.operands) release(operand);
    }
  }

 private:
  static constexpr int kNone = -1;

  // A step, before its result and its operands have slots. `make` gets them in that order.
  struct Work {
    int node;
    std::vector<int> operands;
    std::function<Step(const std::vector<int>& slots)> make;
  };

  int operand(int id, size_t index) const { return unaliased(body_, body_.node(id).operands[index]).node; }
  int64_t width(int id) const { return body_.count({id, 0}) / all_rows_; }

  bool computes(int id, const ir::Op& op, ir::Function function) const {
    return body_.node(id).is(op) && body_.node(id).attributes.get<ir::Function>("function") == function;
  }
  bool is_product(int id) const { return computes(id, ir::kElementwise, kMultiply); }

  bool is_read(int id) const {
    return body_.node(id).is(ir::kWindow) && body_.node(operand(id, 0)).is(ir::kInput);
  }
  bool is_scalar(int id) const {
    return is_read(id) && ir::Window::of(body_.node(id).attributes).collapsed().strides == Dims{0};
  }

  // A value as `node` times the scalar `scale`, which may be kNone.
  struct Scaled {
    int node, scale;
  };
  Scaled without_scale(int id) const {
    for (size_t side = 0; side < 2 && is_product(id); ++side) {
      if (is_scalar(operand(id, side))) return {operand(id, 1 - side), operand(id, side)};
    }
    return {id, kNone};
  }

  // The scale may be on the whole product or, once Grappler has been at it, on either factor.
  struct ScaledProduct {
    std::array<int, 2> factors;
    int scale;
  };
  std::optional<ScaledProduct> as_scaled_product(int id) const {
    const Scaled whole = without_scale(id);
    if (!is_product(whole.node)) return std::nullopt;
    ScaledProduct product = {{operand(whole.node, 0), operand(whole.node, 1)}, whole.scale};
    for (int& factor : product.factors) {
      if (product.scale != kNone) break;
      const Scaled part = without_scale(factor);
      factor = part.node;
      product.scale = part.scale;
    }
    return product;
  }

  // If the factors are x - sum(x * p) and p, gives x and p.
  std::vector<int> as_softmax_gradient(const std::array<int, 2>& factors) const {
    for (size_t side = 0; side < 2; ++side) {
      const int difference = factors[side];
      if (!computes(difference, ir::kElementwise, kSubtract)) continue;
      const int spread = operand(difference, 1);
      if (!body_.node(spread).is(ir::kWindow) || !computes(operand(spread, 0), ir::kReduceMiddle, kAdd))
        continue;
      const int terms = operand(operand(spread, 0), 0);
      std::vector pair = {operand(difference, 0), factors[1 - side]};
      if (is_product(terms) &&
          std::ranges::is_permutation(pair, std::array{operand(terms, 0), operand(terms, 1)})) {
        return pair;
      }
    }
    return {};
  }

  // Adds the work for a node, after that for its operands.
  void plan(int id) {
    if (uses_[id]++ > 0 || body_.node(id).is(ir::kGemm)) return;
    Work work = work_for(id);
    for (const int before : work.operands) plan(before);
    works_.push_back(std::move(work));
  }

  Work work_for(int id) const {
    const ir::Node& node = body_.node(id);
    if (node.is(ir::kInput) || is_read(id)) return read(id);
    if (node.is(ir::kPhiloxUniform)) return draw(id);
    if (node.is(ir::kWindow)) return spread(id);
    if (node.is(ir::kReduceMiddle)) return reduce(id);
    if (node.is(ir::kSoftmax)) {
      const Scaled logits = without_scale(operand(id, 0));
      return along_rows(id, {logits.node}, logits.scale);
    }
    const std::optional<ScaledProduct> product = as_scaled_product(id);
    if (!product) return elementwise(id);
    std::vector<int> pair = as_softmax_gradient(product->factors);
    return pair.empty() ? elementwise(id) : along_rows(id, std::move(pair), product->scale);
  }

  Work read(int id) const {
    const ir::Node& node = body_.node(id);
    const bool whole = node.is(ir::kInput);
    const int input = ir::operand_of(body_, whole ? id : operand(id, 0));
    const ir::Window window =
        (whole ? ir::Window::whole(body_.shape({id, 0})) : ir::Window::of(node.attributes)).collapsed();
    return {id, {}, [=, this](const std::vector<int>& slots) -> Step {
              return [=, read_window = routines_.read_window, size = size_of(body_.dtype({id, 0})),
                      width = width(id)](const Strip& strip) {
                read_window(window, size, strip.call.operand(input), strip.slots[slots[0]],
                            strip.first_row * width, strip.rows * width);
              };
            }};
  }

  Work draw(int id) const {
    return {id, {}, [=, this](const std::vector<int>& slots) -> Step {
              return [=, uniform = routines_.uniform, batch = 4 * routines_.lanes, width = width(id),
                      key = ir::operand_of(body_, operand(id, 0)),
                      counter = ir::operand_of(body_, operand(id, 1))](const Strip& strip) {
                const auto* words = strip.call.operand<uint64_t>(counter);
                const int64_t first = strip.first_row * width;
                const int64_t early = first % 4;
                uniform({*strip.call.operand<uint64_t>(key), {words[0], words[1]}}, first - early,
                        round_up(early + strip.rows * width, batch), strip.floats(slots[0]) - early);
              };
            }};
  }

  Work spread(int id) const {
    return {id, {operand(id, 0)}, [=, this](const std::vector<int>& slots) -> Step {
              return [=, read_window = routines_.read_window, size = size_of(body_.dtype({id, 0})),
                      window = ir::Window{{all_rows_, columns_}, {1, 0}}](const Strip& strip) {
                read_window(window, size, strip.slots[slots[1]], strip.slots[slots[0]], 0,
                            strip.rows * window.shape[1]);
              };
            }};
  }

  Work reduce(int id) const {
    const ReduceRoutine routine =
        routines_.find_reduce(body_.node(id).attributes.get<ir::Function>("function"), body_.dtype({id, 0}));
    return {id, {operand(id, 0)}, [=, this](const std::vector<int>& slots) -> Step {
              return [=, columns = columns_](const Strip& strip) {
                routine(strip.slots[slots[1]], columns, strip.rows, 1, strip.slots[slots[0]]);
              };
            }};
  }

  // A softmax of one operand, or its gradient of two.
  Work along_rows(int id, std::vector<int> operands, int scale) const {
    const bool is_gradient = operands.size() == 2;
    if (scale != kNone) operands.push_back(scale);
    return {id, std::move(operands), [=, this](const std::vector<int>& slots) -> Step {
              return [=, table = routines_.attention, columns = columns_](const Strip& strip) {
                const float factor = scale == kNone ? 1 : *strip.floats(slots.back());
                const float* x = strip.floats(slots[1]);
                float* result = strip.floats(slots[0]);
                is_gradient
                    ? table->softmax_gradient(x, strip.floats(slots[2]), factor, strip.rows, columns, result)
                    : table->softmax(x, factor, strip.rows, columns, result);
              };
            }};
  }

  Work elementwise(int id) const {
    const ir::Node& node = body_.node(id);
    std::vector<int> operands;
    for (const ir::Value value : node.operands) operands.push_back(unaliased(body_, value).node);
    return {id, operands, [=, this, &node](const std::vector<int>& slots) -> Step {
              // Whole vectors, which the slack allows.
              const auto count = [width = width(id), lanes = routines_.lanes](const Strip& strip) {
                return (strip.rows * width + lanes - 1) & -lanes;
              };
              if (const std::optional<ChainStep::Code> code = chain_code(node)) {
                const std::array<ChainStep, 3> chain = {{{ChainStep::Code::kLoad, false, slots[1]},
                                                         {*code, is_scalar(operands.back()), slots.back()},
                                                         {ChainStep::Code::kStore, false, slots[0]}}};
                return [=, run = routines_.run_chain](const Strip& strip) {
                  run(chain, strip.slots, count(strip));
                };
              }
              const MapRoutine map =
                  routines_.find_map(node.attributes.get<ir::Function>("function"),
                                     body_.dtype(node.operands.back()), node.results[0].dtype);
              return [=, second = slots[std::min<size_t>(2, operands.size())],
                      width = width(id)](const Strip& strip) {
                map(strip.slots[slots[1]], strip.slots[second], strip.slots[slots.back()],
                    strip.slots[slots[0]], strip.rows * width);
              };
            }};
  }

  int add_slot(int64_t bytes, int64_t row_bytes) {
    program_.slots_.push_back({own_.add_bytes(bytes + 2 * kSlackBytes) + kSlackBytes, row_bytes});
    return static_cast<int>(program_.slots_.size()) - 1;
  }

  // The slot last given up is likeliest to be in L1.
  int take_slot(int id) {
    if (free_.empty() || is_scalar(id)) {
      return add_slot(program_.strip_rows_ * columns_ * size_of(DType::kFloat32), 0);
    }
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  // A block counts as one more use, which never ends.
  void release(int id) {
    if (--uses_[id] == 0 && !is_scalar(id)) free_.push_back(program_.slot_of_[id]);
  }

  const ir::Graph& body_;
  const Routines& routines_;
  int64_t all_rows_, columns_;
  Layout& own_;
  ScoreProgram& program_;
  std::vector<Work> works_;
  std::map<int, int> uses_;
  std::vector<int> free_;
};

ScoreProgram::ScoreProgram(const Site& site, const std::vector<int>& blocks, int64_t block_rows,
                           Layout& own) {
  const int64_t columns = site.node.attributes.get<Shape>("scores")[2];
  strip_rows_ = std::clamp<int64_t>(kStripFloats / columns, 1, block_rows);
  // Rows that go one at a time may lie apart.
  block_stride_ = strip_rows_ == 1 ? spread_stride(columns) : columns;
  Compiler(site, own, *this).compile(blocks, block_rows);
}

void ScoreProgram::begin(const Invocation& call, std::byte* own) const {
  run_steps(fills_, call, own, 0, 0, strip_rows_);
}

void ScoreProgram::run(const Invocation& call, std::byte* own, int64_t first_row, int64_t rows) const {
  for (int64_t row = 0; row < rows; row += strip_rows_) {
    run_steps(steps_, call, own, first_row + row, row, std::min(strip_rows_, rows - row));
  }
}

void ScoreProgram::run_steps(const std::vector<Step>& steps, const Invocation& call, std::byte* own,
                             int64_t first_row, int64_t row_in_block, int64_t rows) const {
  std::array<std::byte*, ir::kMaxAttentionNodes> pointers;
  for (size_t i = 0; i < slots_.size(); ++i) {
    pointers[i] = own + slots_[i].offset + row_in_block * slots_[i].row_bytes;
  }
  for (const Step& step : steps) step({call, pointers.data(), first_row, rows});
}

}  // namespace wootz::cpu

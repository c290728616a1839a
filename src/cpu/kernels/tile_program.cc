#include "cpu/kernels/tile_program.h"

#include <optional>

#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/indexing.h"
#include "ir/ops/reduction.h"

namespace wootz::cpu {
namespace {

using Code = ChainStep::Code;
using enum TileProgram::Stream::Source;

constexpr int kNone = TileProgram::kNone;

// How a chain computes a function when its running value is the first operand, and when it is the second.
struct ChainCodes {
  Code as_first, as_second;
};

// For floats, and for bools that are kept as 1 and 0.
std::optional<ChainCodes> chain_codes(ir::Function function) {
  using enum ir::Function;
  const auto either_way = [](Code code) { return ChainCodes{code, code}; };
  switch (function) {
    case kAdd: return either_way(Code::kAdd);
    case kSubtract: return ChainCodes{Code::kSubtract, Code::kSubtractFrom};
    case kAnd:
    case kMultiply: return either_way(Code::kMultiply);
    case kDivide: return ChainCodes{Code::kDivide, Code::kDivideInto};
    case kOr:
    case kMaximum: return either_way(Code::kMaximum);
    case kMinimum: return either_way(Code::kMinimum);
    case kSqrt: return either_way(Code::kSqrt);
    case kNegate: return either_way(Code::kNegate);
    case kAbs: return either_way(Code::kAbs);
    case kLess: return ChainCodes{Code::kLess, Code::kGreater};
    case kLessEqual: return ChainCodes{Code::kLessEqual, Code::kGreaterEqual};
    case kEqual: return either_way(Code::kEqual);
    case kNotEqual: return either_way(Code::kNotEqual);
    case kCast: return either_way(Code::kLoad);  // Nothing more to do.
    default: return std::nullopt;
  }
}

class Compiler {
 public:
  Compiler(const ir::Graph& body, const Tiling& tiling, const Routines& routines, TileProgram& program)
      : body_(body), tiling_(tiling), routines_(routines), program_(program), values_(body.size()) {
    for (int id = 0; id < body.size(); ++id) {
      const ir::Node& node = body.node(id);
      values_[id].root = node.is(ir::kAlias) ? values_[node.operands[0].node].root : id;
      if (!node.is(ir::kElementwise) && !node.is(ir::kReduceMiddle)) continue;
      for (const ir::Value operand : node.operands) {
        ++values_[root(operand)].uses_left;
        values_[root(operand)].last_use = id;
      }
    }
    for (int i = 0; i < std::ssize(body.inputs()); ++i) values_[body.inputs()[i].node].operand = i;
    for (int i = 0; i < std::ssize(body.outputs()); ++i) {
      const int id = body.outputs()[i].node;
      values_[id].result = i;
      if (body.node(id).is(ir::kElementwise)) values_[id].slot = add_stream(kResult, i, 0, size_of_value(id));
    }
    find_floats();
    if (const std::optional<ir::Value> head = ir::find_head(body)) place_head(head->node);
  }

  void compile() {
    for (int id = 0; id < body_.size(); ++id) {
      const ir::Node& node = body_.node(id);
      if (node.is(ir::kReduceMiddle)) add_sum(id);
      if (node.is(ir::kScatterAdd)) add_scatter(id);
      if (!node.is(ir::kElementwise)) continue;
      if (!is_chained(id)) {
        add_map(id);
      } else if (const std::optional<ChainCodes> codes = chain_codes(function_of(id))) {
        add_to_chain(id, *codes);
      } else {
        add_select(id);
      }
    }
    end_chain();
  }

 private:
  // One for each node of the body.
  struct ValueState {
    int root = 0;  // Aliases do not matter to a flat pass.
    int uses_left = 0;
    int last_use = kNone;
    int operand = kNone, result = kNone;
    int slot = kNone;
    bool is_temporary = false;
    bool is_float = false;  // In the tiles. So is a bool that only a chain makes and reads.
  };

  int root(ir::Value value) const { return values_[value.node].root; }
  ir::Function function_of(int id) const { return body_.node(id).attributes.get<ir::Function>("function"); }
  int64_t size_of_value(int id) const {
    return size_of(values_[id].is_float ? DType::kFloat32 : body_.dtype({id, 0}));
  }

  bool is_chained(int id) const {
    const ir::Node& node = body_.node(id);
    return node.is(ir::kElementwise) && values_[id].is_float &&
           (chain_codes(function_of(id)) || function_of(id) == ir::Function::kSelect) &&
           std::ranges::all_of(node.operands,
                               [&](ir::Value operand) { return values_[root(operand)].is_float; });
  }

  // Starts from all the bools that the body computes, and drops those that a map makes or reads.
  void find_floats() {
    const auto is_bool = [&](int id) { return body_.dtype({id, 0}) == DType::kBool; };
    for (int id = 0; id < body_.size(); ++id) {
      values_[id].is_float = body_.dtype({id, 0}) == DType::kFloat32 ||
                             (is_bool(id) && body_.node(id).is(ir::kElementwise) &&
                              values_[id].result == kNone && function_of(id) != ir::Function::kCast);
    }
    for (bool changed = true; std::exchange(changed, false);) {
      const auto drop = [&](int id) { changed |= is_bool(id) && std::exchange(values_[id].is_float, false); };
      for (int id = 0; id < body_.size(); ++id) {
        if (!body_.node(id).is(ir::kElementwise) || is_chained(id)) continue;
        drop(id);
        for (const ir::Value operand : body_.node(id).operands) drop(root(operand));
      }
    }
  }

  // The head may borrow a result that is written no earlier than the head's last use.
  void place_head(int id) {
    ValueState& head = values_[id];
    head.slot = add_stream(kHead, 0, 0, size_of_value(id));
    program_.head_result = head.result;
    for (const ir::Value output : body_.outputs()) {
      if (program_.head_result == kNone && output.node >= head.last_use &&
          body_.producer(output).is(ir::kElementwise) && body_.dtype(output) == DType::kFloat32)
        program_.head_result = values_[output.node].result;
    }
  }

  // The window that an input or a window node is, with its operand.
  TileProgram::Read source_of(int id) const {
    const ir::Node& node = body_.node(id);
    if (node.is(ir::kInput))
      return {kNone, values_[id].operand, size_of_value(id), {{body_.count({id, 0})}, {1}, 0}};
    return {kNone, values_[node.operands[0].node].operand, size_of_value(id),
            ir::Window::of(node.attributes).collapsed()};
  }

  int add_stream(TileProgram::Stream::Source source, int index, int64_t first_byte, int64_t step) {
    program_.streams.push_back({program_.slot_count, source, index, first_byte, step});
    return program_.slot_count++;
  }

  int add_temporary(int64_t size) {
    program_.temporaries.push_back({program_.slot_count, size});
    return program_.slot_count++;
  }

  // The slot that a computed value is to be written to. The tile last given up is likeliest to be in L1.
  int place(int id) {
    ValueState& value = values_[id];
    if (value.slot != kNone) return value.slot;
    value.is_temporary = true;
    const auto found =
        std::ranges::find(free_.rbegin(), free_.rend(), size_of_value(id), &TileProgram::Temporary::size);
    if (found == free_.rend()) return value.slot = add_temporary(size_of_value(id));
    value.slot = found->slot;
    free_.erase(std::next(found).base());
    return value.slot;
  }

  // The slot that has a whole tile of a value. Inputs and windows get theirs at their first use.
  int tile_of(int id) {
    ValueState& value = values_[id];
    if (value.slot != kNone) return value.slot;
    TileProgram::Read read = source_of(id);
    if (read.window.strides == Dims{1})
      return value.slot = add_stream(kOperand, read.operand, read.window.offset * read.size, read.size);
    if (tiling_.repeats(read.window)) {
      read.slot = value.slot = add_temporary(read.size);
      program_.fills.push_back(std::move(read));
    } else {
      end_chain();
      read.slot = place(id);
      program_.instructions.emplace_back(std::move(read));
    }
    return value.slot;
  }

  // A chain's step that reads a value. It takes a scalar as it is, with no tile.
  ChainStep step_on(Code code, int id) {
    if (body_.node(id).is(ir::kWindow)) {
      if (const TileProgram::Read read = source_of(id); read.window.strides == Dims{0}) {
        return {code, true, add_stream(kOperand, read.operand, read.window.offset * read.size, 0)};
      }
    }
    return {code, false, tile_of(id)};
  }

  void add_to_chain(int id, ChainCodes codes) {
    const ir::Node& node = body_.node(id);
    int first = root(node.operands.front());
    int second = root(node.operands.back());
    // Gathering an operand ends the chain so far, so do that first.
    for (const int operand : {first, second}) {
      if (body_.node(operand).is(ir::kWindow) && source_of(operand).window.strides != Dims{0})
        tile_of(operand);
    }
    Code code = codes.as_first;
    if (second == running_ && first != running_) {
      std::swap(first, second);
      code = codes.as_second;
    }
    const bool is_unary = node.operands.size() == 1 || (first == second && code == Code::kMultiply);
    if (is_unary && node.operands.size() > 1) code = Code::kSquare;

    // The running value must reach memory unless this step is its last use, and takes it from the register.
    make_running(first, is_unary ? static_cast<int>(node.operands.size()) : 1);
    if (code != Code::kLoad) chain_.push_back(is_unary ? ChainStep{code, false, 0} : step_on(code, second));
    release_operands(node);
    running_ = id;
    is_running_saved_ = false;
  }

  // Brings a value into the register, for a step that has `uses` of it there.
  void make_running(int id, int uses) {
    save_running(id == running_ ? uses : 0);
    if (id != running_) chain_.push_back(step_on(Code::kLoad, id));
  }

  void add_select(int id) {
    const ir::Node& node = body_.node(id);
    for (const ir::Value operand : node.operands) {
      if (body_.producer({root(operand), 0}).is(ir::kWindow)) tile_of(root(operand));
    }
    make_running(root(node.operands[0]), 1);
    chain_.push_back(
        {Code::kSelect, false, tile_of(root(node.operands[1])), tile_of(root(node.operands[2]))});
    release_operands(node);
    running_ = id;
    is_running_saved_ = false;
  }

  void add_scatter(int id) {
    end_chain();
    program_.instructions.emplace_back(
        TileProgram::Scatter{place(id), values_[root(body_.node(id).operands[0])].operand});
  }

  void add_sum(int id) {
    const ir::Node& node = body_.node(id);
    const Shape& shape = body_.shape(node.operands[0]);
    const int source = root(node.operands[0]);
    if (ir::rhythm_of_sum(shape).section == 0) {
      end_chain();
      const int slot = tile_of(source);
      program_.instructions.emplace_back(TileProgram::ShortSum{slot, values_[id].result, shape[1], shape[2]});
    } else {
      if (body_.node(source).is(ir::kWindow)) tile_of(source);
      if (source != running_) {
        make_running(source, 0);
        running_ = source;
        is_running_saved_ = true;
      }
      program_.totals.push_back({add_temporary(size_of(DType::kFloat32)), values_[id].result, shape[2]});
      chain_.push_back({Code::kAccumulate, false, program_.totals.back().slot});
    }
    release_operands(node);
  }

  void save_running(int uses_in_register) {
    if (running_ == kNone || is_running_saved_) return;
    const ValueState& value = values_[running_];
    if (value.result != kNone || value.uses_left > uses_in_register)
      chain_.push_back({Code::kStore, false, place(running_)});
  }

  void end_chain() {
    save_running(0);
    running_ = kNone;
    if (!chain_.empty()) program_.instructions.emplace_back(std::exchange(chain_, {}));
  }

  void add_map(int id) {
    end_chain();
    const ir::Node& node = body_.node(id);
    TileProgram::Map map{routines_.find_map(node.attributes.get<ir::Function>("function"),
                                            body_.dtype(node.operands.back()), node.results[0].dtype)};
    for (size_t i = 0; i < map.operands.size(); ++i) {
      map.operands[i] = tile_of(root(node.operands[std::min(i, node.operands.size() - 1)]));
    }
    // The result gets a tile before the operands give theirs up: the plain loops do not vectorise in place.
    map.result = place(id);
    program_.instructions.emplace_back(map);
    release_operands(node);
  }

  void release_operands(const ir::Node& node) {
    for (const ir::Value operand : node.operands) {
      ValueState& value = values_[root(operand)];
      if (--value.uses_left == 0 && value.is_temporary)
        free_.push_back({value.slot, size_of_value(root(operand))});
    }
  }

  const ir::Graph& body_;
  const Tiling& tiling_;
  const Routines& routines_;
  TileProgram& program_;
  std::vector<ValueState> values_;
  std::vector<TileProgram::Temporary> free_;
  TileProgram::Chain chain_;
  int running_ = kNone;  // The value in the chain's register.
  bool is_running_saved_ = false;
};

}  // namespace

TileProgram::TileProgram(const ir::Graph& body, const Tiling& tiling, const Routines& routines) {
  Compiler(body, tiling, routines, *this).compile();
}

}  // namespace wootz::cpu

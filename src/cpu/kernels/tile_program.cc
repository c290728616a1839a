#include "cpu/kernels/tile_program.h"

#include <optional>

#include "ir/ops/elementwise.h"

namespace wootz::cpu {
namespace {

using Code = ChainStep::Code;

// How a chain computes a function when its running value is the first operand, and when it is the second.
struct ChainCodes {
  Code as_first, as_second;
};

std::optional<ChainCodes> chain_codes(const ir::Node& node) {
  using enum ir::Function;
  if (!node.is(ir::kElementwise) || node.results[0].dtype != DType::kFloat32) return std::nullopt;
  const auto either_way = [](Code code) { return ChainCodes{code, code}; };
  switch (node.attributes.get<ir::Function>("function")) {
    case kAdd: return either_way(Code::kAdd);
    case kSubtract: return ChainCodes{Code::kSubtract, Code::kSubtractFrom};
    case kMultiply: return either_way(Code::kMultiply);
    case kDivide: return ChainCodes{Code::kDivide, Code::kDivideInto};
    case kMaximum: return either_way(Code::kMaximum);
    case kMinimum: return either_way(Code::kMinimum);
    case kSqrt: return either_way(Code::kSqrt);
    case kNegate: return either_way(Code::kNegate);
    case kAbs: return either_way(Code::kAbs);
    default: return std::nullopt;
  }
}

class Compiler {
 public:
  Compiler(const ir::Graph& body, const Routines& routines, TileProgram& program)
      : body_(body), routines_(routines), program_(program), values_(body.size()) {
    for (int id = 0; id < body.size(); ++id) {
      const ir::Node& node = body.node(id);
      values_[id].root = node.is(ir::kAlias) ? values_[node.operands[0].node].root : id;
      if (!node.is(ir::kElementwise)) continue;
      for (const ir::Value operand : node.operands) ++values_[root(operand)].uses_left;
    }
    for (int i = 0; i < std::ssize(body.inputs()); ++i) values_[body.inputs()[i].node].operand = i;
    for (int i = 0; i < std::ssize(body.outputs()); ++i) {
      const int id = body.outputs()[i].node;
      values_[id].slot = add_stream(true, i, 0, size_of_value(id));
      values_[id].is_result = true;
    }
  }

  void compile() {
    for (int id = 0; id < body_.size(); ++id) {
      const ir::Node& node = body_.node(id);
      if (const std::optional<ChainCodes> codes = chain_codes(node)) {
        add_to_chain(id, *codes);
      } else if (node.is(ir::kElementwise)) {
        add_map(id);
      }
    }
    end_chain();
  }

 private:
  static constexpr int kNone = -1;

  // One for each node of the body.
  struct ValueState {
    int root = 0;  // Aliases do not matter to a flat pass.
    int uses_left = 0;
    int operand = kNone;  // For an input.
    int slot = kNone;
    bool is_result = false, is_temporary = false;
  };

  int root(ir::Value value) const { return values_[value.node].root; }
  int64_t size_of_value(int id) const { return size_of(body_.dtype({id, 0})); }

  // The window that an input or a window node is, with its operand.
  TileProgram::Read source_of(int id) const {
    const ir::Node& node = body_.node(id);
    if (node.is(ir::kInput))
      return {kNone, values_[id].operand, size_of_value(id), {{body_.count({id, 0})}, {1}, 0}};
    return {kNone, values_[node.operands[0].node].operand, size_of_value(id),
            ir::Window::of(node.attributes).collapsed()};
  }

  int add_stream(bool is_result, int index, int64_t first_byte, int64_t step) {
    program_.streams.push_back({program_.slot_count, is_result, index, first_byte, step});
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
      return value.slot = add_stream(false, read.operand, read.window.offset * read.size, read.size);
    if (read.window.strides == Dims{0}) {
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
        return {code, true, add_stream(false, read.operand, read.window.offset * read.size, 0)};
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
    const int uses_here = first != running_ ? 0 : is_unary ? static_cast<int>(node.operands.size()) : 1;
    save_running(uses_here);
    if (first != running_) chain_.push_back(step_on(Code::kLoad, first));
    chain_.push_back(is_unary ? ChainStep{code, false, 0} : step_on(code, second));
    release_operands(node);
    running_ = id;
  }

  void save_running(int uses_in_register) {
    if (running_ == kNone) return;
    const ValueState& value = values_[running_];
    if (value.is_result || value.uses_left > uses_in_register)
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
  const Routines& routines_;
  TileProgram& program_;
  std::vector<ValueState> values_;
  std::vector<TileProgram::Temporary> free_;
  TileProgram::Chain chain_;
  int running_ = kNone;  // The value in the chain's register, which is not yet in memory.
};

}  // namespace

TileProgram::TileProgram(const ir::Graph& body, const Routines& routines) {
  Compiler(body, routines, *this).compile();
}

}  // namespace wootz::cpu

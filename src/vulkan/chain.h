#pragma once

#include <optional>
#include <vector>

#include "ir/ops/function.h"
#include "ir/ops/window.h"
#include "vulkan/plan.h"

// A program for shaders/chain.glsl, which runs it on each element of a flat range. It has one running value.
// Element-wise ops, movement and reductions are all chains, so independent ones can share a dispatch.
namespace wootz::vulkan {

// A tensor's elements as a chain meets them.
struct View {
  Extent memory;
  DType dtype = DType::kFloat32;
  std::optional<ir::Window> window = std::nullopt;  // If not in order.
};

struct Step {
  // What a step does. The values of ir::Function come first.
  enum class Code : uint8_t {
    kLoad = ir::kFunctionCount,  // The operand becomes the running value.
    kKeep,                       // Into the register `number`.
    kStore,                      // Into the view.
    kReduce,                     // Into the total `number`. The totals are the first registers.
  };

  enum class Operand : uint8_t {
    kNone,
    kRegister,
    kMemory,
    kHead,     // What a product hands over.
    kLiteral,  // The bits `number`.
    kUniform,  // The element's draw from the stream with the key `view` and the counter `extra`.
  };

  Code code;
  DType dtype = DType::kFloat32;  // Of the operands.
  Operand operand = Operand::kNone;
  uint32_t number = 0;
  View view = {};
  bool is_swapped = false;  // The operand comes first.
  uint32_t third = 0;       // The type that a cast gives; the register that a select takes for false.
  Extent extra = {};

  static Code code_of(ir::Function function) { return static_cast<Code>(function); }
  static Step load(const View& view) { return {Code::kLoad, view.dtype, Operand::kMemory, 0, view}; }
  static Step store(const View& view) { return {Code::kStore, view.dtype, Operand::kMemory, 0, view}; }
};

struct Chain {
  static constexpr int kMostRegisters = 64;

  std::vector<Step> steps;
  int registers = 0;

  // The elements, as [outer, length, inner]. The totals, which have one type and function, reduce the middle.
  Shape shape;
  std::vector<Extent> totals = {};
  ir::Function function = ir::Function::kAdd;
  DType dtype = DType::kFloat32;
};

}  // namespace wootz::vulkan

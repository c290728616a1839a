#pragma once

#include <vector>

#include "vulkan/chain.h"

namespace wootz::vulkan {

// Spells element-wise work as the steps of a chain. A value stays the running one for as long as it can, and
// has a register only while something else is.
class ChainWriter {
 public:
  using Id = int;

  // The first registers are for so many totals.
  explicit ChainWriter(int totals = 0) : chain_{.registers = totals} {}

  // `uses` counts the operands and reductions that will name the value.
  Id read(const View& view);
  Id head();
  Id apply(ir::Function function, const std::vector<Id>& operands, DType result, int uses);

  // Call this right after the value is made.
  void store(Id id, Extent target);

  void reduce(Id id, Extent total);
  void spill(Id id, Extent target);  // As `store`, but a use.

  Chain finish(const Shape& shape) &&;

 private:
  static constexpr int kNone = -1;

  struct Value {
    Step source;  // How a step gets at it: its operand is kNone while it is only the running value.
    int uses_left = 0;
  };

  uint32_t take_register();
  void keep_running();
  void make_running(Id id, int uses);
  void release(Id id);

  Chain chain_;
  std::vector<Value> values_;
  std::vector<uint32_t> free_registers_;
  Id running_ = kNone;
};

}  // namespace wootz::vulkan

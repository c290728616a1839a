#pragma once

#include <functional>
#include <map>

#include "cpu/kernel.h"

namespace wootz::cpu {

// What lies between the products of an attention node. The products take a block of rows at a time, in L2.
// This goes through the block in strips, so that the values that only it sees stay in L1.
class ScoreProgram {
 public:
  // `blocks` are the nodes whose values the products write or read. The memory is added to `own`.
  ScoreProgram(const Site& site, const std::vector<int>& blocks, int64_t block_rows, Layout& own);

  Rows<float> block(std::byte* own, int node) const {
    return {reinterpret_cast<float*>(own + slots_[slot_of_.at(node)].offset), block_stride_};
  }

  // Once for a task, and then for each block. Rows are counted through all the items.
  void begin(const Invocation& call, std::byte* own) const;
  void run(const Invocation& call, std::byte* own, int64_t first_row, int64_t rows) const;

 private:
  class Compiler;

  struct Slot {
    int64_t offset;
    int64_t row_bytes;  // Zero unless it holds a block.
  };

  struct Strip {
    const Invocation& call;
    std::byte* const* slots;
    int64_t first_row, rows;

    float* floats(int slot) const { return reinterpret_cast<float*>(slots[slot]); }
  };

  using Step = std::function<void(const Strip&)>;

  void run_steps(const std::vector<Step>& steps, const Invocation& call, std::byte* own, int64_t first_row,
                 int64_t row_in_block, int64_t rows) const;

  int64_t strip_rows_, block_stride_;
  std::vector<Slot> slots_;
  std::map<int, int> slot_of_;  // By node.
  std::vector<Step> fills_;     // Of scalars: the same in every strip.
  std::vector<Step> steps_;
};

}  // namespace wootz::cpu

#pragma once

#include <array>

#include "cpu/kernel.h"
#include "cpu/kernels/repeated_rows.h"

// What a recurrent layer's forward and backward kernels agree on: the schedule, and the layout of the data.
//
// A block of rows goes through all the steps. With small weights each thread takes its own blocks, and they
// never meet. With large ones the threads share one block at a time, and split each product by columns.
// Either way the work that does not depend on the state (the product with x, and all weight gradients) is
// done for a chunk of steps at once, as one large product whose operands are still in L2.
namespace wootz::cpu {

// One of the two sources of a cell's gates: x or h.
struct Side {
  int weights, bias, dropout;  // Operands.
  int64_t width;
  bool biased;  // The bias is one more row of the weights, and the source gets a last column of ones.
  int64_t masks;

  int64_t depth = 0;   // The width, with that column.
  int64_t stride = 0;  // Of a staged row: the source, masked and with its one.
  int64_t copies = 0;  // Of each staged row: one, or one for each gate.
  bool seeks_repeats = false;
};

// Some rows of the batch, with those who work on them.
struct Block {
  int64_t first, rows;
  const Team& team;
};

class RecurrentPlan : public ir::RecurrentLayer {
 public:
  explicit RecurrentPlan(const Site& site);

  // Calls `work(block, part)` for each block. The blocks of one part come in order, on one thread.
  void for_each_block(const Team& team, FunctionRef<void(const Block&, int64_t part)> work) const;

  // These share the work out among the block's team.
  void multiply(const Block& block, Product product) const;
  void for_rows(const Block& block, FunctionRef<void(int64_t first, int64_t rows)> work) const;

  // Copies rows of the source of `side` to `staged`, for the gate `copy`: times its dropout mask, and with
  // the column of ones.
  void stage(const Invocation& call, const Block& block, const Side& side, int64_t copy,
             Rows<const float> source, float* staged) const;

  // Stages x for `turns` steps from `first_turn`. The copies are `chunk_rows` rows apart.
  void stage_x(const Invocation& call, const Block& block, int64_t first_turn, int64_t turns,
               float* staged) const;

  // Drops the repeats among a side's staged rows, if it seeks them. `places` has room for `rows`.
  RepeatedRows drop_repeats(const Side& side, float* staged, int64_t rows, int64_t* places) const {
    if (!side.seeks_repeats) return {routines, rows};
    return {routines, {staged, side.stride}, rows, side.depth, places};
  }

  // Where `turns` steps from `first_turn`, as many as there are, lie in x or its gradient.
  Lookahead steps_of(const float* x, const Block& block, int64_t first_turn, int64_t turns) const;

  // Stages h for one gate. `reset` is the plane of a GRU that resets before the product.
  void stage_h(const Invocation& call, const Block& block, int64_t copy, const float* h, const float* reset,
               float* staged) const;

  Rows<const float> dropout_of(const Invocation& call, const Block& block, const Side& side,
                               int64_t gate) const;

  // Whether each row is live at `turn`; absent if the layer has no mask.
  Rows<const bool> live_at(const Invocation& call, const Block& block, int64_t turn) const;

  // For each row, the first turn that is live, or `steps`.
  void find_first_live(const Invocation& call, const Block& block, int64_t* first_live) const;

  // Whether a row's output at `turn` is its state, and not zeros.
  bool shows_state(Rows<const bool> live, const int64_t* first_live, int64_t row, int64_t turn) const {
    return zero_masked ? *live[row] : first_live[row] <= turn;
  }

  // A block's share of the reserve is a plane of h for each turn (the state before it), then each turn's
  // factors.
  int64_t saved_h(const Block& block, int64_t turn) const {
    return (block.first * steps * (1 + factor_planes) + turn * block.rows) * padded;
  }
  int64_t saved_factors(const Block& block, int64_t turn) const {
    return saved_h(block, steps + turn * factor_planes);
  }

  // A simple cell's one factor is its slope, which for tanh follows from the next state. Where that is saved,
  // the factor is not, which halves the memory that the layer streams through.
  bool derives_factors(int64_t turn) const {
    return cell == ir::Cell::kSimple && activation == ir::Activation::kTanh && !masked && turn + 1 < steps;
  }

  // The description of rows [first, first + rows) of a block, for the cell routines.
  CellRows cell_rows(const Block& block, int64_t first, int64_t rows, float* from_x, float* from_h,
                     float* factors) const;

  const Routines& routines;
  int threads;
  Side x_side, h_side;
  bool stages_h;   // If not, the products read the plane of h as it is.
  int64_t padded;  // The units, in whole vectors.
  int64_t factor_planes;

  // One product serves all the gates, unless they have different sources: then each gate is a group.
  int64_t groups, group_width, group_padded;
  int64_t gate_stride, z_stride;  // In a projection: from gate to gate, and from row to row.

  Split parts;  // Of the batch.
  bool shares_blocks;
  int64_t block_rows, chunk_turns, chunk_rows;
};

}  // namespace wootz::cpu

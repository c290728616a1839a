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
  template <typename Work>
  void for_rows(const Block& block, const Work& work) const {
    if (!shares_blocks) return work(0, block.rows);
    Split::for_threads(block.rows, static_cast<double>(2 * gates * padded), threads)
        .run(block.team, [&](int64_t first, int64_t rows, int) { work(first, rows); });
  }

  // Copies rows of the source of `side` to `staged`, for the gate `copy`: times its dropout mask, and with
  // the column of ones.
  void stage(const Invocation& call, const Block& block, const Side& side, int64_t copy,
             Rows<const float> source, float* staged) const;

  // Stages x for `turns` steps from `first_turn`. The copies are `chunk_rows` rows apart.
  void stage_x(const Invocation& call, const Block& block, int64_t first_turn, int64_t turns,
               float* staged) const;

  // Where `turns` steps from `first_turn`, as many as there are, lie in x or its gradient.
  Lookahead steps_of(const float* x, const Block& block, int64_t first_turn, int64_t turns) const;

  // Stages h for one gate. `reset` is the plane of a GRU that resets before the product.
  void stage_h(const Invocation& call, const Block& block, int64_t copy, const float* h, const float* reset,
               float* staged) const;

  Rows<const float> dropout_of(const Invocation& call, const Block& block, const Side& side,
                               int64_t gate) const;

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

  // The start of each part's scratch, which both kernels have.
  Layout common_scratch;
  int64_t first_live, repeat_places;
};

// One block on its way through the steps, in either direction.
class BlockPass {
 public:
  // `own` is the part's scratch.
  BlockPass(const RecurrentPlan& plan, const Invocation& call, const Block& block, std::byte* own);

  float* scratch(int64_t offset) const { return reinterpret_cast<float*>(own_ + offset); }
  int64_t plane() const { return block.rows * p.padded; }

  // Between the block's rows of a [batch, units] tensor and a plane.
  void load_state(int operand, float* state) const;
  void store_state(const float* state, int result) const;

  // The block's rows at `turn`, in the layer's output or its cotangent.
  template <typename T>
  Rows<T> output_rows(T* output, int64_t turn) const {
    const int64_t stride = p.sequences ? p.steps * p.units : p.units;
    return {output + block.first * stride + (p.sequences ? turn * p.units : 0), stride};
  }

  // Whether each row is live at `turn`; absent if the layer has no mask.
  Rows<const bool> live_at(int64_t turn) const {
    if (!p.masked) return {};
    return {call.operand<bool>(ir::recurrent::kMask) + block.first * p.steps + p.step_at(turn), p.steps};
  }

  // Whether the output of a masked layer's row at `turn` is its state, and not zeros.
  bool shows_state(int64_t row, int64_t turn) const {
    return p.zero_masked ? *live_at(turn)[row] : integers(p.first_live)[row] <= turn;
  }

  // Drops the repeats among a side's staged rows, if it seeks them.
  RepeatedRows drop_repeats(const Side& side, float* staged, int64_t rows) const {
    if (!side.seeks_repeats) return {p.routines, rows};
    return {p.routines, {staged, side.stride}, rows, side.depth, integers(p.repeat_places)};
  }

  // The description of rows [first, first + rows) at `turn`, for the cell routines.
  CellRows cell_rows(int64_t turn, int64_t first, int64_t rows, float* from_x, float* from_h,
                     float* factors) const {
    return {p.cell,
            p.activation,
            p.gate_activation,
            rows,
            p.padded,
            p.gate_stride,
            {from_x + first * p.z_stride, p.z_stride},
            {from_h + first * p.z_stride, p.z_stride},
            {factors + first * p.padded, plane()},
            p.derives_factors(turn)};
  }

  const RecurrentPlan& p;
  const Invocation& call;
  const Block& block;

 private:
  int64_t* integers(int64_t offset) const { return reinterpret_cast<int64_t*>(own_ + offset); }

  std::byte* own_;
};

}  // namespace wootz::cpu

#include "base/text.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/recurrent_plan.h"

namespace wootz::cpu {
namespace {

using namespace ir::recurrent;

class RecurrentForward final : public Kernel {
 public:
  explicit RecurrentForward(const Site& site) : plan_(site) {
    const RecurrentPlan& p = plan_;
    Layout packed;
    packed_x_ = packed.add_floats(p.groups * p.x_side.depth * p.group_padded);
    packed_h_ = packed.add_floats(p.groups * p.h_side.depth * p.group_padded);
    preparation_ = {{kKernel, kRecurrentKernel, kInputBias, kRecurrentBias},
                    text("recurrent in ", p.groups, " groups"),
                    packed.bytes()};

    const int64_t plane = p.block_rows * p.padded;
    Layout own = p.common_scratch;
    staged_x_ = own.add_floats(p.x_side.copies * p.chunk_rows * p.x_side.stride);
    staged_h_ = own.add_floats(p.block_rows * p.h_side.stride);
    from_x_ = own.add_floats(p.chunk_rows * p.z_stride);
    from_h_ = own.add_floats(p.block_rows * p.z_stride);
    h_ = own.add_floats(2 * plane);
    c_ = own.add_floats(2 * plane);
    spare_ = own.add_floats(CellState::kSparePlanes * plane);
    factors_ = own.add_floats(p.factor_planes * plane);
    part_bytes_ = own.bytes();
    scratch_.add_bytes(part_bytes_ * p.parts.parts());
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    pack(call, plan_.x_side, reinterpret_cast<float*>(target + packed_x_));
    pack(call, plan_.h_side, reinterpret_cast<float*>(target + packed_h_));
  }

  void run(const Invocation& call) const override {
    plan_.for_each_block(call.team, [&](const Block& block, int64_t part) {
      Pass{{plan_, call, block, call.scratch + part * part_bytes_}, *this}.run();
    });
  }

 private:
  void pack(const Invocation& call, const Side& side, float* target) const {
    const RecurrentPlan& p = plan_;
    const Split columns =
        Split::for_threads(p.group_width, 0.5 * static_cast<double>(side.depth), p.threads, p.routines.panel);
    for (int64_t group = 0; group < p.groups; ++group) {
      columns.run(call.team, [&](int64_t first, int64_t count, int) {
        const int64_t column = group * p.group_width + first;
        float* panels = target + (group * p.group_padded + first) * side.depth;
        p.routines.pack({call.operand<float>(side.weights) + column, p.gates * p.units, 1, side.width, count,
                         panels, side.depth});
        if (side.biased)
          p.routines.pack(
              {call.operand<float>(side.bias) + column, 0, 1, 1, count, panels, side.depth, side.width});
      });
    }
  }

  struct Pass : BlockPass {
    const RecurrentForward& kernel;

    void run() const {
      const bool has_carry = p.cell == ir::Cell::kLstm;
      load_state(kH0, h_before(0));
      if (has_carry) load_state(kC0, c_before(0));

      for (int64_t first = 0; first < p.steps; first += p.chunk_turns) {
        const int64_t turns = std::min(p.chunk_turns, p.steps - first);
        project_x(first, turns);
        for (int64_t i = 0; i < turns; ++i)
          step(first + i, scratch(kernel.from_x_) + i * block.rows * p.z_stride);
      }
      store_state(h_before(p.steps), kH);
      if (has_carry) store_state(c_before(p.steps), kC);
    }

    float* h_before(int64_t turn) const {
      if (p.keep_reserve && turn < p.steps) return call.result<float>(kReserve) + p.saved_h(block, turn);
      return scratch(kernel.h_) + turn % 2 * plane();
    }
    float* c_before(int64_t turn) const { return scratch(kernel.c_) + turn % 2 * plane(); }
    float* factors_of(int64_t turn) const {
      return p.keep_reserve && !p.derives_factors(turn)
                 ? call.result<float>(kReserve) + p.saved_factors(block, turn)
                 : scratch(kernel.factors_);
    }

    // `source` is staged if the side seeks repeats.
    void project(const Side& side, int64_t packed, int64_t group, Rows<float> source, int64_t count,
                 int64_t target, const Lookahead& ahead) const {
      const float* weights =
          reinterpret_cast<const float*>(call.prepared + packed) + group * p.group_padded * side.depth;
      const Rows<float> projection = {scratch(target) + group * p.group_padded, p.z_stride};
      const RepeatedRows rows = drop_repeats(side, source.data, count);
      p.multiply(block, {rows.distinct(), p.group_padded, side.depth, source.data, source.stride, 1, weights,
                         Product::kPacked, projection.data, projection.stride, false,
                         group == 0 ? ahead : Lookahead{}});
      rows.spread(projection, p.group_padded);
    }

    void project_x(int64_t first_turn, int64_t turns) const {
      const Rows<float> staged = {scratch(kernel.staged_x_), p.x_side.stride};
      p.stage_x(call, block, first_turn, turns, staged.data);
      for (int64_t group = 0; group < p.groups; ++group) {
        project(p.x_side, kernel.packed_x_, group, staged.from(group % p.x_side.copies * p.chunk_rows),
                turns * block.rows, kernel.from_x_,
                p.steps_of(call.operand<float>(kX), block, first_turn + turns, turns));
      }
    }

    void project_h(int64_t turn, int64_t group) const {
      Rows<float> source = {h_before(turn), p.padded};
      if (p.stages_h) {
        float* staged = scratch(kernel.staged_h_);
        if (group < p.h_side.copies) {
          p.stage_h(call, block, group, source.data, factors_of(turn) + kResetPlane * plane(), staged);
        }
        source = {staged, p.h_side.stride};
      }
      project(p.h_side, kernel.packed_h_, group, source, block.rows, kernel.from_h_,
              {p.derives_factors(turn) ? h_before(turn + 1) : factors_of(turn),
               p.keep_reserve ? p.factor_planes * plane() : 0});
    }

    void step(int64_t turn, float* from_x) const {
      const auto describe = [&](int64_t first, int64_t rows) {
        return cell_rows(turn, first, rows, from_x, scratch(kernel.from_h_), factors_of(turn));
      };
      for (int64_t group = 0; group < p.groups; ++group) {
        if (p.cell == ir::Cell::kGruResetBefore && group == p.groups - 1) {
          p.for_rows(block, [&](int64_t first, int64_t rows) {
            p.routines.advance_reset(describe(first, rows), state_of(turn, first));
          });
        }
        project_h(turn, group);
      }
      p.for_rows(block, [&](int64_t first, int64_t rows) {
        advance(describe(first, rows), state_of(turn, first), first);
        if (p.masked) keep_masked_states(turn, first, rows);
        if (p.sequences || turn == p.steps - 1) write_output(turn, first, rows);
      });
    }

    CellState state_of(int64_t turn, int64_t first) const {
      const int64_t at = first * p.padded;
      return {h_before(turn) + at,
              c_before(turn) + at,
              h_before(turn + 1) + at,
              c_before(turn + 1) + at,
              {scratch(kernel.spare_) + at, plane()}};
    }

    void advance(const CellRows& rows, CellState state, int64_t first) const {
      if (!p.carries_dropped_state()) return p.routines.advance(rows, state);
      const auto drop = [&](const float* source, float* target) {
        p.routines.move_rows({source, p.padded}, p.dropout_of(call, block, p.h_side, 0).from(first),
                             {target, p.padded}, rows.rows, p.units, false);
        return target;
      };
      state.h = drop(state.h, state.spare[CellState::kSparePlanes - 1]);  // A GRU leaves that plane alone.
      p.routines.advance(rows, state);
      drop(rows.factors[kUpdatePlane], rows.factors[kUpdatePlane]);
    }

    void keep_masked_states(int64_t turn, int64_t first, int64_t rows) const {
      const Rows<const bool> live = live_at(turn);
      for (int64_t row = first; row < first + rows; ++row) {
        if (*live[row]) continue;
        const int64_t at = row * p.padded;
        std::copy_n(h_before(turn) + at, p.padded, h_before(turn + 1) + at);
        if (p.cell == ir::Cell::kLstm) std::copy_n(c_before(turn) + at, p.padded, c_before(turn + 1) + at);
      }
    }

    void write_output(int64_t turn, int64_t first, int64_t rows) const {
      const Rows<float> output = output_rows(call.result<float>(kOutput), turn);
      p.routines.move_rows({h_before(turn + 1) + first * p.padded, p.padded}, {}, output.from(first), rows,
                           p.units, false);
      for (int64_t row = first; row < first + rows && p.masked; ++row) {
        if (!shows_state(row, turn)) std::fill_n(output[row], p.units, 0.0F);
      }
    }
  };

  RecurrentPlan plan_;
  int64_t packed_x_, packed_h_;                                              // In the prepared bytes.
  int64_t staged_x_, staged_h_, from_x_, from_h_, h_, c_, spare_, factors_;  // In a part's scratch.
  int64_t part_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrent(const Site& site) { return std::make_unique<RecurrentForward>(site); }

}  // namespace wootz::cpu

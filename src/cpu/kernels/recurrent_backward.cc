#include "base/text.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/recurrent_plan.h"

namespace wootz::cpu {
namespace {

using namespace ir::recurrent;

class RecurrentBackward final : public Kernel {
 public:
  explicit RecurrentBackward(const Site& site)
      : plan_(site), wants_x_(site.wanted[kX] && plan_.inputs > 0), wants_h0_(site.wanted[kH0]) {
    const RecurrentPlan& p = plan_;
    for (int i = 0; i < kReserve; ++i) has_cotangent_[i] = ir::is_present(site.shape(kOutputCotangent + i));
    const int64_t plane = p.block_rows * p.padded;
    Layout packed;
    Layout own = p.common_scratch;
    for (auto [side, places] : {std::pair{&p.x_side, &x_}, std::pair{&p.h_side, &h_}}) {
      places->padded = round_up(side->width, p.routines.lanes);
      places->wants_weights = site.wanted[side->weights] || site.wanted[side->bias];
      places->transposed =
          packed.add_floats(side == &p.h_side || wants_x_ ? p.gates * p.units * places->padded : 0);
      places->staged = own.add_floats(side->copies * p.chunk_rows * side->stride);
      places->sums = own.add_floats(places->wants_weights ? side->depth * p.z_stride : 0);
      // Only a GRU that resets after the product gives its two projections different gradients.
      places->gates = side == &p.x_side || p.cell == ir::Cell::kGru
                          ? own.add_floats(p.chunk_rows * p.z_stride)
                          : x_.gates;
    }
    preparation_ = {
        {kKernel, kRecurrentKernel}, text("transposed in ", p.groups, " groups, ", wants_x_), packed.bytes()};
    state_ = own.add_floats(plane);
    carry_ = own.add_floats(plane);
    reset_h_ = own.add_floats(p.cell == ir::Cell::kGruResetBefore ? plane : 0);
    unmasked_ = own.add_floats(std::max(plane, p.chunk_rows * x_.padded));
    summed_ =
        own.add_floats(p.x_side.seeks_repeats || p.h_side.seeks_repeats ? p.chunk_rows * p.z_stride : 0);
    part_bytes_ = own.bytes();
    scratch_.add_bytes(part_bytes_ * p.parts.parts());
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    if (wants_x_) pack_transposed(call, plan_.x_side, x_, target);
    pack_transposed(call, plan_.h_side, h_, target);
  }

  void run(const Invocation& call) const override {
    plan_.for_each_block(call.team, [&](const Block& block, int64_t part) {
      Pass{{plan_, call, block, call.scratch + part * part_bytes_},
           *this,
           block.first == plan_.parts.first(part)}
          .run();
    });
    collect(call, plan_.x_side, x_);
    collect(call, plan_.h_side, h_);
  }

 private:
  // Where one side's things are.
  struct Places {
    int64_t padded;  // The source's width, in whole vectors.
    bool wants_weights;
    int64_t transposed;  // In the prepared bytes.
    int64_t staged, gates,
        sums;  // In a part's scratch: a chunk's source and gate gradients, and their products.
  };

  void pack_transposed(const Invocation& call, const Side& side, const Places& places,
                       std::byte* prepared) const {
    const RecurrentPlan& p = plan_;
    const int64_t stride = p.gates * p.units;
    const Split columns =
        Split::for_threads(side.width, 0.7 * static_cast<double>(p.group_width), p.threads, p.routines.panel);
    for (int64_t group = 0; group < p.groups; ++group) {
      columns.run(call.team, [&](int64_t first, int64_t count, int) {
        float* panels = reinterpret_cast<float*>(prepared + places.transposed) +
                        (group * places.padded + first) * p.group_width;
        p.routines.pack({call.operand<float>(side.weights) + first * stride + group * p.group_width, 1,
                         stride, p.group_width, count, panels, p.group_width});
      });
    }
  }

  // Adds up the parts' sums, in order, as the gradients of the weights and the bias.
  void collect(const Invocation& call, const Side& side, const Places& places) const {
    if (!places.wants_weights) return;
    const RecurrentPlan& p = plan_;
    const int64_t columns = p.gates * p.units;
    const double cost = 0.4 * static_cast<double>(columns * p.parts.parts());
    Split::for_threads(side.depth, cost, p.threads).run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t row = first; row < first + count; ++row) {
        float* target = row < side.width ? call.result<float>(side.weights) + row * columns
                                         : call.result<float>(side.bias);
        if (p.batch == 0) std::fill_n(target, columns, 0.0F);
        for (int64_t part = 0; part < p.parts.parts(); ++part) {
          const float* sums = call.scratch_at(part * part_bytes_ + places.sums) + row * p.z_stride;
          p.routines.move_rows({sums, p.group_padded}, {}, {target, p.group_width}, p.groups, p.group_width,
                               part > 0);
        }
      }
    });
  }

  struct Pass : BlockPass {
    const RecurrentBackward& kernel;
    bool opens_part;

    void run() const {
      const bool has_carry = p.cell == ir::Cell::kLstm;
      load_cotangent(kH, scratch(kernel.state_));
      if (has_carry) load_cotangent(kC, scratch(kernel.carry_));

      for (int64_t last = p.steps; last > 0; last -= p.chunk_turns) {
        const int64_t first = std::max<int64_t>(last - p.chunk_turns, 0);
        for (int64_t turn = last - 1; turn >= first; --turn)
          step(turn, (turn - first) * block.rows * p.z_stride);
        if (kernel.wants_x_) write_x_gradient(first, last - first);
        add_weight_gradients(first, last - first, !opens_part || last < p.steps);
      }
      store_state(scratch(kernel.state_), kH0);
      if (has_carry) store_state(scratch(kernel.carry_), kC0);
    }

    // The cell routines take the factors as writable, but only read them going back.
    float* saved(int64_t offset) const { return static_cast<float*>(call.operands[kSavedReserve]) + offset; }

    void load_cotangent(int result, float* state) const {
      std::fill_n(state, plane(), 0.0F);
      if (kernel.has_cotangent_[result]) load_state(kOutputCotangent + result, state);
    }

    float* factors_of(int64_t turn) const {
      return saved(p.derives_factors(turn) ? p.saved_h(block, turn + 1) : p.saved_factors(block, turn));
    }

    // `at` is the turn's place in the chunk's gate gradients.
    void step(int64_t turn, int64_t at) const {
      const Rows<const bool> live = live_at(turn);
      float* state = scratch(kernel.state_);
      float* factors = factors_of(turn);
      const auto apply = [&](auto routine, int64_t first, int64_t rows, auto... planes) {
        const int64_t offset = first * p.padded;
        routine(cell_rows(turn, first, rows, scratch(kernel.x_.gates) + at, scratch(kernel.h_.gates) + at,
                          factors),
                {state + offset, scratch(kernel.carry_) + offset, live.from(first)}, (planes + offset)...);
      };
      p.for_rows(block, [&](int64_t first, int64_t rows) {
        if (kernel.has_cotangent_[kOutput] && (p.sequences || turn == p.steps - 1))
          add_output_cotangent(turn, first, rows);
        apply(p.routines.retreat, first, rows);
      });
      int64_t groups = p.groups;
      if (p.cell == ir::Cell::kGruResetBefore) {
        float* reset_h = scratch(kernel.reset_h_);
        carry_back(turn, --groups, at, reset_h, false);
        p.for_rows(block, [&](int64_t first, int64_t rows) {
          apply(p.routines.retreat_reset, first, rows, reset_h);
        });
      }
      if (turn == 0 && !kernel.wants_h0_) return;
      for (int64_t group = 0; group < groups; ++group) carry_back(turn, group, at, state, true);
    }

    void add_output_cotangent(int64_t turn, int64_t first, int64_t rows) const {
      const Rows<const float> cotangent = output_rows(call.operand<float>(kOutputCotangent), turn);
      const Rows<float> state = {scratch(kernel.state_), p.padded};
      if (!p.masked)
        return p.routines.move_rows(cotangent.from(first), {}, state.from(first), rows, p.units, true);
      for (int64_t row = first; row < first + rows; ++row) {
        if (shows_state(row, turn))
          p.routines.move_rows(cotangent.from(row), {}, state.from(row), 1, p.units, true);
      }
    }

    // From a group's gate gradients, at `at`, to the gradient of the staged source.
    void unproject(const Places& places, int64_t group, int64_t at, int64_t rows, float* target,
                   bool accumulate, const Lookahead& ahead) const {
      const float* weights = reinterpret_cast<const float*>(call.prepared + places.transposed) +
                             group * places.padded * p.group_width;
      p.multiply(block,
                 {rows, places.padded, p.group_width, scratch(places.gates) + at + group * p.group_padded,
                  p.z_stride, 1, weights, Product::kPacked, target, places.padded, accumulate,
                  group == 0 ? ahead : Lookahead{}});
    }

    void carry_back(int64_t turn, int64_t group, int64_t at, float* target, bool accumulate) const {
      const Lookahead ahead =
          turn > 0 ? Lookahead{factors_of(turn - 1), p.factor_planes * plane()} : Lookahead{};
      if (p.recurrent_masks == 0)
        return unproject(kernel.h_, group, at, block.rows, target, accumulate, ahead);
      float* unmasked = scratch(kernel.unmasked_);
      unproject(kernel.h_, group, at, block.rows, unmasked, false, ahead);
      p.routines.move_rows({unmasked, p.padded}, p.dropout_of(call, block, p.h_side, group),
                           {target, p.padded}, block.rows, p.units, accumulate);
    }

    void write_x_gradient(int64_t first_turn, int64_t turns) const {
      const Rows<float> unmasked = {scratch(kernel.unmasked_), kernel.x_.padded};
      // The groups add up before the mask if they share it, and else after.
      const bool shared = p.x_side.copies == 1;
      for (int64_t group = 0; group < p.groups; ++group) {
        unproject(kernel.x_, group, 0, turns * block.rows, unmasked.data, shared && group > 0,
                  p.steps_of(call.result<float>(kX), block, first_turn, turns));
        if (shared && group < p.groups - 1) continue;
        block.team.for_each(turns, [&](int64_t turn, int) {
          float* x =
              call.result<float>(kX) + (block.first * p.steps + p.step_at(first_turn + turn)) * p.inputs;
          p.routines.move_rows(unmasked.from(turn * block.rows), p.dropout_of(call, block, p.x_side, group),
                               {x, p.steps * p.inputs}, block.rows, p.inputs, !shared && group > 0);
        });
      }
    }

    void add_weight_gradients(int64_t first_turn, int64_t turns, bool accumulate) const {
      const auto add = [&](const Side& side, const Places& places, Rows<float> sources,
                           const Lookahead& ahead) {
        const RepeatedRows rows = drop_repeats(side, sources.data, turns * block.rows);
        const float* gates =
            rows.sum(scratch(places.gates), scratch(kernel.summed_), p.z_stride, p.group_padded);
        for (int64_t group = 0; group < p.groups; ++group) {
          const int64_t column = group * p.group_padded;
          p.multiply(block, {side.depth, p.group_padded, rows.distinct(),
                             sources[group % side.copies * p.chunk_rows], 1, sources.stride, gates + column,
                             p.z_stride, scratch(places.sums) + column, p.z_stride, accumulate,
                             group == 0 ? ahead : Lookahead{}});
        }
      };
      if (kernel.x_.wants_weights) {
        p.stage_x(call, block, first_turn, turns, scratch(kernel.x_.staged));
        add(p.x_side, kernel.x_, {scratch(kernel.x_.staged), p.x_side.stride},
            {saved(p.saved_h(block, first_turn)), p.derives_factors(0) ? 0 : turns * plane()});
      }
      if (kernel.h_.wants_weights) {
        add(p.h_side, kernel.h_, h_sources(first_turn, turns),
            p.steps_of(call.operand<float>(kX), block, first_turn - turns, turns));
      }
    }

    Rows<float> h_sources(int64_t first_turn, int64_t turns) const {
      if (!p.stages_h) return {saved(p.saved_h(block, first_turn)), p.padded};
      const Rows<float> staged = {scratch(kernel.h_.staged), p.h_side.stride};
      block.team.for_each(turns, [&](int64_t i, int) {
        for (int64_t copy = 0; copy < p.h_side.copies; ++copy) {
          p.stage_h(call, block, copy, saved(p.saved_h(block, first_turn + i)),
                    saved(p.saved_factors(block, first_turn + i) + kResetPlane * plane()),
                    staged[copy * p.chunk_rows + i * block.rows]);
        }
      });
      return staged;
    }
  };

  RecurrentPlan plan_;
  bool wants_x_, wants_h0_;
  std::array<bool, kReserve> has_cotangent_{};
  Places x_{}, h_{};
  int64_t state_, carry_, reset_h_, unmasked_, summed_;  // In a part's scratch.
  int64_t part_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrent_gradient(const Site& site) {
  return std::make_unique<RecurrentBackward>(site);
}

}  // namespace wootz::cpu

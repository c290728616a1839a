#include "cpu/kernels/recurrent_plan.h"

namespace wootz::cpu {

using namespace ir::recurrent;

namespace {

ir::RecurrentLayer describe(const Site& site) {
  ir::Shapes shapes;
  for (int i = 0; i < kForwardOperands; ++i) shapes.push_back(site.shape(i));
  return ir::RecurrentLayer::of(site.node.attributes, shapes);
}

// Rows that lie a multiple of 512 bytes apart would crowd into a few sets of the cache.
int64_t spread(int64_t stride) { return stride % 128 == 0 ? stride + 16 : stride; }

}  // namespace

RecurrentPlan::RecurrentPlan(const Site& site)
    : RecurrentLayer(describe(site)),
      routines(site.routines),
      threads(site.threads),
      x_side{kKernel, kInputBias, kInputDropout, inputs, input_bias, input_masks},
      h_side{kRecurrentKernel, kRecurrentBias, kRecurrentDropout, units, recurrent_bias, recurrent_masks},
      padded(round_up(units, routines.lanes)),
      factor_planes(reserve_vectors() - 1) {
  const bool resets_before = cell == ir::Cell::kGruResetBefore;
  x_side.copies = std::max<int64_t>(input_masks, 1);
  h_side.copies = resets_before ? gates : std::max<int64_t>(recurrent_masks, 1);
  for (Side* side : {&x_side, &h_side}) {
    side->depth = side->width + (side->biased ? 1 : 0);
    side->stride = spread(round_up(side->depth, 4));
    // Looking costs tens of cycles a row, which only a wide product can repay.
    side->seeks_repeats = x_side.copies == 1 && h_side.copies == 1 && side->width >= 24 &&
                          side->width * gates * units >= (16 << 10);
  }
  stages_h = h_side.seeks_repeats || resets_before || recurrent_bias || recurrent_masks > 0 ||
             spread(padded) != padded;

  groups = std::max(x_side.copies, h_side.copies);
  group_width = groups == 1 ? gates * units : units;
  group_padded = round_up(group_width, routines.lanes);
  gate_stride = groups == 1 ? units : padded;
  z_stride = spread(round_up((gates - 1) * gate_stride + padded, routines.lanes));

  // A thread with blocks of its own reads all the recurrent weights at each step. That is cheap if they stay
  // in its L2, or if it has many rows to use them on.
  const int64_t weights = units * gates * units;
  const int64_t rows_each = batch / threads;
  shares_blocks =
      threads > 1 && (weights > (100 << 10) ? rows_each < 64 : weights > (32 << 10) && rows_each < 4);
  const auto row_cycles = static_cast<double>(steps * gates * padded * (inputs + units + 32)) / 16;
  const int64_t worthwhile = Split::for_threads(batch, row_cycles, threads).parts();
  // Small blocks keep a step's planes in L1; large weights need more rows to pay for being read.
  const int64_t most_rows = weights > (100 << 10) ? 128 : z_stride > 100 && weights < (32 << 10) ? 16 : 32;
  // More parts than threads even out a slow core, but each has its own sums of the weights' gradients.
  const int64_t parts_each = weights > (32 << 10) ? 1 : std::clamp<int64_t>(rows_each / 16, 1, 4);
  parts = Split(batch, shares_blocks ? 1 : std::min(worthwhile, parts_each * threads));
  const int64_t largest = std::max<int64_t>(parts.largest(), 1);
  block_rows = std::min(largest, round_up(divide_up(largest, divide_up(largest, most_rows)), 4));
  chunk_turns =
      divide_up(steps, divide_up(steps, std::max<int64_t>((shares_blocks ? 256 : 128) / block_rows, 1)));
  chunk_rows = chunk_turns * block_rows;
  first_live = common_scratch.add_bytes(block_rows * size_of(DType::kInt64));
  repeat_places = common_scratch.add_bytes(chunk_rows * size_of(DType::kInt64));
}

void RecurrentPlan::for_each_block(const Team& team,
                                   FunctionRef<void(const Block&, int64_t part)> work) const {
  const Team alone;
  team.for_each(parts.parts(), [&](int64_t part, int) {
    const int64_t last = parts.first(part + 1);
    for (int64_t first = parts.first(part); first < last; first += block_rows) {
      work({first, std::min(block_rows, last - first), shares_blocks ? team : alone}, part);
    }
  });
}

void RecurrentPlan::multiply(const Block& block, Product product) const {
  if (product.k == 0) {
    for (int64_t row = 0; row < product.m; ++row)
      std::fill_n(product.c + row * product.c_row_stride, product.n, 0.0F);
    return;
  }
  if (!shares_blocks) return routines.multiply(product);
  product.ahead = {};  // It might go to the wrong core.
  const auto column_cycles = static_cast<double>(std::max<int64_t>(product.m, 4) * product.k) / 16;
  if (product.n < 4 * routines.panel * threads && product.m >= 8 * threads) {
    const double row_cycles = column_cycles * static_cast<double>(product.n) / static_cast<double>(product.m);
    const int64_t count =
        std::min<int64_t>(threads, Split::for_threads(product.m, row_cycles, threads).parts());
    Split(product.m, count, 4).run(block.team, [&](int64_t first, int64_t rows, int) {
      Product part = product;
      part.m = rows;
      part.a += first * product.a_row_stride;
      part.c += first * product.c_row_stride;
      routines.multiply(part);
    });
    return;
  }
  Split::for_threads(product.n, column_cycles, threads, routines.panel)
      .run(block.team, [&](int64_t first, int64_t columns, int) {
        Product part = product;
        part.n = columns;
        part.b += product.b_row_stride == Product::kPacked ? first * product.k : first;
        part.c += first;
        routines.multiply(part);
      });
}

Rows<const float> RecurrentPlan::dropout_of(const Invocation& call, const Block& block, const Side& side,
                                            int64_t gate) const {
  if (side.masks == 0) return {};
  return {call.operand<float>(side.dropout) + (gate % side.masks * batch + block.first) * side.width,
          side.width};
}

void RecurrentPlan::stage(const Invocation& call, const Block& block, const Side& side, int64_t copy,
                          Rows<const float> source, float* staged) const {
  routines.move_rows(source, dropout_of(call, block, side, copy), {staged, side.stride}, block.rows,
                     side.width, false);
  if (!side.biased) return;
  for (int64_t row = 0; row < block.rows; ++row) staged[row * side.stride + side.width] = 1;
}

void RecurrentPlan::stage_x(const Invocation& call, const Block& block, int64_t first_turn, int64_t turns,
                            float* staged) const {
  block.team.for_each(turns, [&](int64_t turn, int) {
    const float* x = call.operand<float>(kX) + (block.first * steps + step_at(first_turn + turn)) * inputs;
    for (int64_t copy = 0; copy < x_side.copies; ++copy) {
      stage(call, block, x_side, copy, {x, steps * inputs},
            staged + (copy * chunk_rows + turn * block.rows) * x_side.stride);
    }
  });
}

Lookahead RecurrentPlan::steps_of(const float* x, const Block& block, int64_t first_turn,
                                  int64_t turns) const {
  const int64_t first = std::max<int64_t>(first_turn, 0);
  const int64_t last = std::min(first_turn + turns, steps);
  if (first >= last) return {};
  return {x + (block.first * steps + step_at(reverse ? last - 1 : first)) * inputs, (last - first) * inputs,
          block.rows, steps * inputs};
}

void RecurrentPlan::stage_h(const Invocation& call, const Block& block, int64_t copy, const float* h,
                            const float* reset, float* staged) const {
  stage(call, block, h_side, copy, {h, padded}, staged);
  if (cell == ir::Cell::kGruResetBefore && copy == gates - 1) {
    routines.move_rows({staged, h_side.stride}, {reset, padded}, {staged, h_side.stride}, block.rows, units,
                       false);
  }
}

BlockPass::BlockPass(const RecurrentPlan& plan, const Invocation& call, const Block& block, std::byte* own)
    : p(plan), call(call), block(block), own_(own) {
  for (int64_t row = 0; row < block.rows && p.masked; ++row) {
    int64_t turn = 0;
    while (turn < p.steps && !*live_at(turn)[row]) ++turn;
    integers(p.first_live)[row] = turn;
  }
}

void BlockPass::load_state(int operand, float* state) const {
  p.routines.move_rows({call.operand<float>(operand) + block.first * p.units, p.units}, {}, {state, p.padded},
                       block.rows, p.units, false);
}

void BlockPass::store_state(const float* state, int result) const {
  p.routines.move_rows({state, p.padded}, {}, {call.result<float>(result) + block.first * p.units, p.units},
                       block.rows, p.units, false);
}

}  // namespace wootz::cpu

#include "vulkan/kernels/tiling.h"

#include <algorithm>
#include <limits>

#include "vulkan/planner.h"

namespace wootz::vulkan {
namespace {

static_assert(std::ranges::all_of(kTiles, [](const Tile& tile) {
  return std::max(tile.rows, tile.columns) * tile.depth / 16 <= tile.invocations() / 2 &&
         (tile.slices == 1 || tile.row_quads * tile.column_quads == 1);
}));

// The rest of an invocation's turns are left for its results.
constexpr int64_t kMostSteps = kMostTurns / 4;

// A tile's shared memory, in quads of operands.
struct Staging {
  // From one block's depth to the next one's. Neighbours store a row of the banks at once, and the padding
  // puts their blocks in different banks even if they lie along the depth.
  int64_t pitch() const {
    constexpr int64_t kBankRowBytes = 128;
    const int64_t row = kBankRowBytes / quad_bytes;
    return round_up(tile.rows + tile.columns, row) + divide_up(4 * row, tile.depth);
  }

  // Slices also add up their sums there.
  int64_t quads(int64_t stages) const {
    const int64_t sums = tile.slices > 1 ? 4 * tile.invocations() * kQuadBytes / quad_bytes : 0;
    return std::max(stages * tile.depth / 4 * pitch(), sums);
  }

  int64_t bytes(int64_t stages) const { return quads(stages) * quad_bytes; }

  Tile tile;
  int64_t quad_bytes = kQuadBytes;
};

int64_t count_groups(const ir::GemmSizes& sizes, const Tiling& tiling) {
  return sizes.batch * divide_up(sizes.m, tiling.tile.rows) * divide_up(sizes.n, tiling.tile.columns) *
         tiling.parts;
}

// In cycles of a core that has 128 lanes, and gets 32 bytes a cycle from the cache.
double estimate(const ir::GemmSizes& sizes, const Tiling& tiling, const Limits& limits) {
  constexpr int64_t kLanes = 128;
  constexpr int64_t kFetchCycles = 500;
  constexpr int64_t kSetupInstructions = 200;
  constexpr int64_t kLaunchCycles = 8000;
  const Tile& tile = tiling.tile;
  const int64_t instructions =
      tile.depth / tile.slices *
      (16 * tile.row_quads * tile.column_quads + 4 * (tile.row_quads + tile.column_quads));
  const int64_t step = tile.invocations() * instructions / kLanes + 2 * tile.blocks();
  const int64_t ends = tile.invocations() * kSetupInstructions / kLanes + tile.rows * tile.columns / 8;
  const int64_t steps = tiling.part_depth / tile.depth;
  const auto rounds = static_cast<double>(divide_up(count_groups(sizes, tiling), limits.cores));
  // A workgroup also waits: for its blocks, for shared memory and at barriers. Those on one core wait
  // together.
  const int64_t wait = std::max(kFetchCycles - step, step / 2);
  const double cycles = rounds * static_cast<double>(steps * step + ends) + static_cast<double>(steps * wait);
  if (tiling.parts == 1) return cycles;
  const int64_t terms = sizes.batch * sizes.m * sizes.n * tiling.parts;
  return cycles + static_cast<double>(kLaunchCycles + divide_up(terms, 2 * limits.cores));
}

}  // namespace

Tiling choose_tiling(const ir::GemmSizes& sizes, const Limits& limits) {
  constexpr int64_t kMostTerms = 8 << 20;
  const int64_t affordable = kMostTerms / std::max<int64_t>(sizes.batch * sizes.m * sizes.n, 1);
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  for (const Tile& tile : kTiles) {
    if (tile.invocations() > limits.invocations || Staging{tile}.bytes(1) > limits.shared_bytes) continue;
    const int64_t steps = std::max<int64_t>(divide_up(sizes.k, tile.depth), 1);
    const int64_t fewest = divide_up(steps, kMostSteps);
    const int64_t most = std::max(fewest, std::min(steps, affordable));
    for (int64_t parts = fewest; parts <= most; parts += divide_up(parts, 4)) {
      const int64_t part_steps = divide_up(steps, parts);
      const Tiling tiling = {tile, divide_up(steps, part_steps), part_steps * tile.depth};
      if (const double cycles = estimate(sizes, tiling, limits); cycles < least) {
        least = cycles;
        best = tiling;
      }
    }
  }
  return best;
}

void launch_tiles(const Site& site, const TiledProduct& product) {
  const ir::GemmSizes& sizes = product.sizes;
  if (product.result_count == 0) return;
  const Tiling tiling = choose_tiling(sizes, site.limits());
  const Tile& tile = tiling.tile;
  const std::optional<int64_t> half_layer = site.planner().half_layer_of(site.node());
  const Staging staging = {tile, half_layer ? kQuadBytes / 2 : kQuadBytes};
  // A second stage saves one of each step's two barriers, if it leaves room for other workgroups.
  const int64_t stages = staging.bytes(2) <= site.limits().shared_bytes * 3 / 4 ? 2 : 1;
  const Output target =
      tiling.parts == 1 ? product.result : Output{site.scratch_floats(tiling.parts * product.result_count)};
  Launch launch{
      .shader = half_layer ? product.shader + "_half" : product.shader,
      .constants = Dims{tile.invocations(), tile.rows, tile.columns, tile.depth, tile.row_quads,
                        tile.column_quads, tile.slices, staging.pitch(), stages, staging.quads(stages),
                        product.a_has_quads, product.b_has_quads} +
                   product.constants,
      .parameters = {sizes.m, sizes.n, tiling.parts, tiling.part_depth, product.result_count, target},
      .groups = count_groups(sizes, tiling),
      .flops = 2 * static_cast<double>(sizes.batch * sizes.m * sizes.n) * static_cast<double>(sizes.k + 1)};
  if (half_layer) launch.parameters.emplace_back(*half_layer);
  launch.parameters.insert(launch.parameters.end(), product.parameters.begin(), product.parameters.end());
  site.launch(launch);
  if (tiling.parts > 1)
    site.add_up(target.plain, {1, tiling.parts, product.result_count}, product.result.plain);
}

}  // namespace wootz::vulkan

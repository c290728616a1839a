#include "vulkan/kernels/time_loop.h"

#include <numeric>

#include "vulkan/kernels/gemm.h"

namespace wootz::vulkan {
namespace {

using namespace ir::recurrent;

enum class Schedule {
  kWhole,       // A workgroup takes all the units of its rows through many steps.
  kTiled,       // It takes some units through one step.
  kMultiplied,  // Each step is a large product, and then a launch for the cells.
};

// How the invocations share the work: see shaders/recurrent_cell.glsl.
struct Tiling {
  Schedule schedule;
  int64_t width, slices, rows;
  int64_t held = 0, burst = 0;
  int64_t padded = 0;  // The units of all the tiles.
};

// With more, an invocation has too few registers for its weights.
constexpr int64_t kMostInvocations = 512;

// A core reads so many bytes from the cache in about the time of a dispatch and its barrier.
constexpr int64_t kMostStreamedBytes = 640 << 10;

// The quads of weights that lead to one unit.
int64_t depth_of(const ir::RecurrentLayer& layer, int64_t padded) {
  return layer.cell == ir::Cell::kSimple ? padded / 4 : padded;
}

bool fits(const Tiling& tiling, const Limits& limits) {
  return tiling.width * tiling.slices <= std::min(kMostInvocations, limits.invocations) &&
         tiling.rows * (tiling.slices + 1) * tiling.width * kQuadBytes + 2 * kQuadBytes <=
             limits.shared_bytes;
}

std::optional<Tiling> tile_whole(const ir::RecurrentLayer& layer, const Limits& limits) {
  const int64_t width = round_up(layer.units, 16);
  const int64_t depth = depth_of(layer, width);
  Tiling tiling = {.schedule = Schedule::kWhole, .width = width, .slices = 1, .rows = 1, .padded = width};
  if (!fits(tiling, limits) || width * depth * kQuadBytes > kMostStreamedBytes) return std::nullopt;

  // A step's latency is what counts. Past four slices, or under eight quads in each, adding them up takes
  // longer than they save.
  while (tiling.slices < 4 && depth > 8 * tiling.slices &&
         fits({Schedule::kWhole, width, 2 * tiling.slices, 1}, limits)) {
    tiling.slices *= 2;
  }
  const int64_t quads = depth / tiling.slices;
  tiling.held = quads <= 16 ? quads : 8;  // Loads in flight need registers too.
  tiling.burst = tiling.held == quads ? 0 : std::gcd(quads - tiling.held, 4);

  // Rows go together once the device is full. Those that stream their weights fill a core alone.
  const int64_t room = limits.cores * (tiling.burst > 0 ? 1 : 4);
  while (tiling.rows < tiling.slices && layer.batch > room * tiling.rows &&
         fits({Schedule::kWhole, width, tiling.slices, 2 * tiling.rows}, limits)) {
    tiling.rows *= 2;
  }
  // If a core still has many workgroups to stream for, wider tiles of rows repay a launch for each step.
  const int64_t rounds = divide_up(layer.batch, tiling.rows * limits.cores);
  if (rounds * (quads - tiling.held) * tiling.slices * width * kQuadBytes > 2 * kMostStreamedBytes)
    return std::nullopt;
  return tiling;
}

Tiling choose_tiling(const ir::RecurrentLayer& layer, const Limits& limits) {
  if (const std::optional<Tiling> whole = tile_whole(layer, limits)) return *whole;

  // Where a product's own tiles fill the device, it is faster by more than a dispatch costs.
  if (layer.batch >= 64 && layer.batch * layer.gates * layer.units >= 2 * 64 * 64 * limits.cores) {
    return {.schedule = Schedule::kMultiplied,
            .width = 32,
            .slices = 4,
            .rows = 4,
            .padded = round_up(layer.units, 32)};
  }
  constexpr int64_t kWidth = 16;
  constexpr int64_t kBurst = 4;
  const bool has_many_rows = layer.batch / 8 * (layer.units / kWidth) >= 2 * limits.cores;
  const int64_t slices = has_many_rows || limits.invocations < 256 ? 8 : 16;
  return {.schedule = Schedule::kTiled,
          .width = kWidth,
          .slices = slices,
          .rows = has_many_rows     ? 8
                  : layer.batch > 2 ? 4
                                    : 1,
          .burst = kBurst,
          .padded = round_up(layer.units, kBurst * slices * (layer.cell == ir::Cell::kSimple ? 4 : 1))};
}

Extent pack_weights(const Site& site, const ir::RecurrentLayer& layer, int64_t padded, bool is_backward) {
  const int64_t depth = depth_of(layer, padded);
  const Extent quads = site.scratch(depth * padded * kQuadBytes);
  site.launch({.shader = "recurrent_pack",
               .parameters = {Reads{site.operand(kRecurrentKernel)}, Writes{quads}, layer.gates, layer.units,
                              padded, depth, is_backward},
               .groups = divide_up(depth * padded, 256)});
  return quads;
}

// From sources to sums, both [gates, batch, units].
void multiply_sources(const Site& site, const ir::RecurrentLayer& layer, bool is_backward, Extent sources,
                      Extent sums) {
  const Matrices weights = {site.operand(kRecurrentKernel), layer.units, layer.gates * layer.units, 1};
  multiply(site, {layer.gates,
                  layer.batch,
                  layer.units,
                  layer.units,
                  {sources, layer.batch * layer.units, layer.units, 1},
                  is_backward ? weights.transposed() : weights,
                  {sums}});
}

int64_t phases_in_a_launch(const ir::RecurrentLayer& layer, const Tiling& tiling) {
  if (tiling.schedule != Schedule::kWhole) return 1;
  // A driver need not unroll anything.
  const int64_t quads = depth_of(layer, tiling.width) / tiling.slices;
  return kMostTurns / (3 * round_up(quads, 4) * (tiling.rows + 1) + tiling.slices + 32);
}

int options_of(const ir::RecurrentLayer& layer) {
  return (layer.reverse ? 1 : 0) | (layer.sequences ? 2 : 0) | (layer.masked ? 4 : 0) |
         (layer.zero_masked ? 8 : 0);
}

}  // namespace

void run_time_loop(const Site& site, const ir::RecurrentLayer& layer, const TimeLoop& loop) {
  const Tiling tiling = choose_tiling(layer, site.limits());
  const bool is_multiplied = tiling.schedule == Schedule::kMultiplied;
  const int64_t phases = 1 + layer.steps * (layer.cell == ir::Cell::kGruResetBefore ? 2 : 1);
  const int64_t stretch = phases_in_a_launch(layer, tiling);
  const Extent weights = tiling.burst > 0 ? pack_weights(site, layer, tiling.padded, loop.is_backward)
                                          : site.operand(kRecurrentKernel);

  // Each launch reads the sources of other workgroups, so it writes its own to another place.
  const int64_t carried_rows = phases > stretch ? layer.batch : 0;
  const Extent states = site.scratch(carried_rows * layer.units * kQuadBytes);
  Extent incoming = site.scratch(carried_rows * depth_of(layer, tiling.padded) * kQuadBytes);
  Extent outgoing = site.scratch(incoming.bytes);

  for (int64_t first = 0; first < phases; first += stretch) {
    const int64_t end = std::min(first + stretch, phases);
    if (!is_multiplied) {
      std::swap(incoming, outgoing);
    } else if (first > 0) {
      site.with_own_scratch([&] { multiply_sources(site, layer, loop.is_backward, outgoing, incoming); });
    }
    std::vector<Parameter> parameters = {first,
                                         end,
                                         Reads{incoming},
                                         Writes{outgoing},
                                         Writes{states},
                                         Reads{weights},
                                         Reads{site.operand(kRecurrentDropout)},
                                         Reads{layer.masked ? site.operand(kMask) : weights},
                                         layer.batch,
                                         layer.steps,
                                         layer.units,
                                         tiling.padded,
                                         layer.recurrent_masks,
                                         options_of(layer)};
    parameters.insert(parameters.end(), loop.parameters.begin(), loop.parameters.end());
    const int64_t terms = is_multiplied ? 0 : depth_of(layer, tiling.padded);
    site.launch(
        {.shader = loop.is_backward ? "recurrent_backward" : "recurrent_forward",
         .constants = Dims{tiling.width * tiling.slices, static_cast<int64_t>(layer.cell),
                           static_cast<int64_t>(tiling.schedule), tiling.width, tiling.slices, tiling.rows,
                           tiling.held, tiling.burst} +
                      loop.constants,
         .parameters = std::move(parameters),
         .groups = divide_up(layer.batch, tiling.rows) * (tiling.padded / tiling.width),
         .flops = static_cast<double>((end - first) * layer.batch * tiling.padded * (8 * terms + 1000)),
         .is_sparse = true});
  }
}

}  // namespace wootz::vulkan

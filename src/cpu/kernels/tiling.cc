#include "cpu/kernels/tiling.h"

#include <numeric>
#include <optional>

#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/reduction.h"

namespace wootz::cpu {
namespace {

// Long enough to hide the call of a routine, short enough that a dozen live tiles fit L1.
constexpr int64_t kTile = 384;

// What a chain keeps in its registers at most. Shorter ends take as many steps for less work.
constexpr int64_t kChainBlock = 96;

// The repetition along the window's innermost broadcast axis.
std::optional<ir::Rhythm> rhythm_of(const ir::Window& window) {
  for (int64_t axis = window.shape.rank() - 1; axis >= 0; --axis) {
    if (window.strides[axis] != 0) continue;
    const int64_t period = window.shape.count(axis + 1, window.shape.rank());
    return ir::Rhythm{period, period * window.shape[axis]};
  }
  return std::nullopt;
}

}  // namespace

Tiling::Tiling(const ir::Graph& body) {
  for (const ir::Node& node : body.nodes()) {
    if (!node.is(ir::kElementwise) && !node.is(ir::kReduceMiddle)) continue;
    count = body.count(node.operands[0]);
    if (!node.is(ir::kReduceMiddle)) continue;
    const ir::Rhythm rhythm = ir::rhythm_of_sum(body.shape(node.operands[0]));
    period = std::lcm(period, rhythm.period);
    section = std::max(section, rhythm.section);
  }
  // The sums' needs are binding. Broadcasts are served where they agree with those.
  for (const ir::Node& node : body.nodes()) {
    const auto rhythm =
        node.is(ir::kWindow) ? rhythm_of(ir::Window::of(node.attributes).collapsed()) : std::nullopt;
    if (!rhythm || rhythm->period > ir::Rhythm::kLongestPeriod || rhythm->section < 4 * kTile) continue;
    const int64_t longer = std::lcm(period, rhythm->period);
    const int64_t shorter = section == 0 && rhythm->section < count ? rhythm->section : section;
    if (longer > ir::Rhythm::kLongestPeriod || shorter % longer != 0) continue;
    period = longer;
    section = shorter;
  }
  if (section == 0) section = count;
  const int64_t whole_blocks = std::lcm(period, kChainBlock);
  const int64_t unit = whole_blocks <= 3 * kTile ? whole_blocks : period;
  tile = std::min(std::max<int64_t>((kTile + unit / 2) / unit, 1) * unit, section);
}

bool Tiling::repeats(const ir::Window& window) const {
  const std::optional<ir::Rhythm> rhythm = rhythm_of(window);
  return rhythm && period % rhythm->period == 0 && rhythm->section % section == 0;
}

}  // namespace wootz::cpu

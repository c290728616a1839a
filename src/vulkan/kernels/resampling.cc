#include "ir/ops/resampling.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "vulkan/kernels/kernels.h"

namespace wootz::vulkan {
namespace {

int64_t most_taps(const ir::Taps& taps) {
  int64_t most = 0;
  for (int64_t place = 0; place < taps.places(); ++place)
    most = std::max(most, taps.starts[place + 1] - taps.starts[place]);
  return most;
}

ir::Taps unchanged(int64_t length) {
  ir::Taps taps;
  for (int64_t place = 0; place < length; ++place) {
    taps.starts.push_back(place + 1);
    taps.sources.push_back(place);
    taps.weights.push_back(1);
  }
  return taps;
}

// As shaders/resample.comp reads them.
Extent table_of(const Site& site, const ir::Taps& taps) {
  std::vector<uint32_t> words;
  for (const int64_t start : taps.starts) words.push_back(to_word(taps.starts.rank() + 2 * start));
  for (size_t tap = 0; tap < taps.sources.size(); ++tap)
    words.insert(words.end(), {to_word(taps.sources[tap]), std::bit_cast<uint32_t>(taps.weights[tap])});
  return site.constant(std::as_bytes(std::span(words)));
}

void resample(const Site& site, Extent images, const Shape& shape, const ir::Taps& rows,
              const ir::Taps& columns, Extent result) {
  constexpr int64_t kInvocations = 128;
  const int64_t taps = most_taps(rows) * most_taps(columns);
  if (taps > kMostTurns)
    fail(ErrorCode::kUnsupported, "a pixel draws on ", taps, " others, past the GPU's limit of ", kMostTurns);
  const int64_t pixels = shape[0] * rows.places() * columns.places();
  site.launch(
      {.shader = "resample",
       .constants = {kInvocations, has_quads(images, shape[3]) && has_quads(result)},
       .parameters = {Writes{result}, Reads{images}, shape[0], shape[3],
                      site.attributes().get<bool>("interpolates"), Reads{table_of(site, rows)}, shape[1],
                      rows.places(), Reads{table_of(site, columns)}, shape[2], columns.places()},
       .groups = divide_up(pixels * divide_up(shape[3], 4), kInvocations),
       .flops = 2 * static_cast<double>(pixels * shape[3] * taps)});
}

}  // namespace

void plan_resample(const Site& site) {
  // Past this many taps for a pixel, as in the gradient of a great enlargement, the axes go one at a time.
  constexpr int64_t kMostJointTaps = 64;
  const auto rows = ir::Taps::of(site.attributes(), "row");
  const auto columns = ir::Taps::of(site.attributes(), "column");
  const Shape& shape = site.shape(0);
  if (most_taps(rows) * most_taps(columns) <= kMostJointTaps) {
    resample(site, site.operand(0), shape, rows, columns, site.result());
    return;
  }
  const Shape narrowed = {shape[0], shape[1], columns.places(), shape[3]};
  const Extent between = site.scratch_floats(narrowed.count());
  resample(site, site.operand(0), shape, unchanged(shape[1]), columns, between);
  resample(site, between, narrowed, rows, unchanged(columns.places()), site.result());
}

}  // namespace wootz::vulkan

#include "vulkan/kernels/sort.h"

#include <cmath>

#include "vulkan/kernels/row_work.h"

namespace wootz::vulkan {
namespace {

// The entries that shaders/sort_blocks.comp sorts in shared memory.
constexpr int64_t kBlock = 1024;

// An entry searches each of the other runs of its merge, so a wide merge saves launches but costs work.
constexpr int64_t kWidestMerge = 16;

// Sorted runs, each made of `span` elements and cut to the first `kept`.
struct Runs {
  int64_t span, count, kept;
  Extent keys, positions;
};

Runs make_runs(const Site& site, const Sort& sort, int64_t span) {
  const int64_t count = divide_up(sort.length, span);
  if (count == 1) return {span, 1, sort.count, sort.keys, sort.positions};
  const int64_t kept = std::min(span, sort.count);
  const int64_t bytes = sort.rows * count * kept * size_of(DType::kInt32);
  return {span, count, kept, site.scratch(bytes), site.scratch(bytes)};
}

// The narrowest that needs no more launches than the widest.
int64_t fan_for(int64_t runs) {
  int64_t launches = 1;
  for (int64_t reach = kWidestMerge; reach < runs; reach *= kWidestMerge) ++launches;
  int64_t fan = 2;
  while (std::pow(fan, launches) < static_cast<double>(runs)) ++fan;
  return fan;
}

}  // namespace

void sort_rows(const Site& site, const Sort& sort) {
  Runs runs = make_runs(site, sort, power_of_two_for(sort.length, kBlock));
  site.launch({.shader = "sort_blocks",
               .parameters = {Reads{sort.elements}, Writes{runs.keys}, Writes{runs.positions},
                              static_cast<int>(sort.order), sort.limit, sort.rows, sort.length, runs.count,
                              runs.span, runs.kept},
               .groups = divide_up(sort.rows * runs.count * runs.span, kBlock),
               .flops = 500 * static_cast<double>(sort.rows * sort.length)});
  while (runs.count > 1) {
    const int64_t fan = fan_for(runs.count);
    const Runs merged = make_runs(site, sort, runs.span * fan);
    const int64_t entries = sort.rows * runs.count * runs.kept;
    site.launch({.shader = "sort_merge",
                 .parameters = {Reads{runs.keys}, Reads{runs.positions}, Writes{merged.keys},
                                Writes{merged.positions}, sort.rows, sort.length, runs.count, runs.span,
                                runs.kept, fan, merged.kept},
                 .groups = divide_up(entries, kRowGroup),
                 .flops = 300 * static_cast<double>(entries * fan)});
    runs = merged;
  }
}

}  // namespace wootz::vulkan

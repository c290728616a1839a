#include <cmath>

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/row_work.h"
#include "vulkan/kernels/sort.h"

namespace wootz::vulkan {

void plan_take(const Site& site) {
  const Shape& table = site.shape(0);
  const int64_t row_bytes = table[3] * size_of(site.dtype(0));
  const int64_t starts = row_bytes | site.operand(0).offset | site.result().offset;
  const int64_t grain = starts % kQuadBytes == 0 ? kQuadBytes : starts % 4 == 0 ? 4 : 1;
  const int64_t grains = site.result().bytes / grain;
  site.launch({.shader = "take",
               .constants = {grain},
               .parameters = {Reads{site.operand(0)}, Reads{site.operand(1)}, Writes{site.result()},
                              site.dtype(1) == DType::kInt64, table[1], table[2], site.result_shape()[2],
                              row_bytes / grain, grains},
               .groups = divide_up(grains, kRowGroup),
               .flops = 40 * static_cast<double>(site.result().bytes),
               .is_sparse = true});
}

// Sorting the ids fixes the order of each sum, and makes the work independent of the table's size. Summing in
// chunks spreads a frequent id, such as that of padding, over the device.
void plan_scatter_add(const Site& site) {
  const int64_t count = site.shape(0)[0];
  const int64_t width = site.shape(0)[1];
  site.fill_zeros(site.result());
  if (count == 0) return;

  const Extent ids = site.scratch(count * size_of(DType::kInt32));
  const Extent positions = site.scratch(ids.bytes);
  sort_rows(site, {site.dtype(1) == DType::kInt64 ? Sort::Order::kWideIds : Sort::Order::kNarrowIds,
                   site.operand(1), 1, count, count, ids, positions, site.result_shape()[0]});

  // The loops of the two passes are then about equally long.
  const int64_t chunk = std::max<int64_t>(32, std::lround(std::sqrt(count)) / 8);
  const int64_t chunks = divide_up(count, chunk);
  const int64_t columns = power_of_two_for(width, 16);
  const Extent pieces = site.scratch(2 * chunks * width * size_of(site.dtype(0)));
  const auto launch = [&](const char* shader, int64_t groups, int64_t terms) {
    site.launch({.shader = shader,
                 .constants = {static_cast<int64_t>(site.dtype(0))},
                 .parameters = {Reads{ids}, Reads{positions}, Reads{site.operand(0)}, Writes{site.result()},
                                Writes{pieces}, count, width, chunk, columns},
                 .groups = groups,
                 .flops = 200 * static_cast<double>(terms * width),
                 .is_sparse = true});
  };
  launch("scatter_pieces", divide_up(count * width, kRowGroup), count);
  launch("scatter_join", (chunks - 1) * divide_up(width, columns), chunks);
}

}  // namespace wootz::vulkan

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/row_work.h"

namespace wootz::vulkan {

void plan_locate(const Site& site) {
  const Shape& shape = site.shape(0);
  const int64_t lines = shape[0] * shape[2];
  const bool seeks_minimum = site.attributes().get<ir::Function>("function") == ir::Function::kMinimum;
  // Lines that lie side by side leave the lanes only what a coalesced read does not need.
  const int64_t most_lanes = kRowGroup / power_of_two_for(shape[2], 32);
  const int64_t longest = most_lanes * (lines * most_lanes >= kRowGroup * site.limits().cores ? 1024 : 32);

  Extent candidates;
  for (int64_t count = shape[1];;) {
    const int64_t parts = std::max<int64_t>(divide_up(count, longest), 1);
    const int64_t part = divide_up(count, parts);
    const int64_t lanes = power_of_two_for(divide_up(part, 4), most_lanes);
    const Extent places = parts == 1 ? site.result() : site.scratch(parts * site.result().bytes);
    site.launch(
        {.shader = "locate",
         .constants = {static_cast<int64_t>(site.dtype(0))},
         .parameters = {Reads{site.operand(0)}, Writes{places}, Reads{candidates}, candidates.bytes > 0,
                        seeks_minimum, shape[0], shape[1], shape[2], count, part, parts, lanes},
         .groups = divide_up(lines * parts * lanes, kRowGroup),
         .flops = 40 * static_cast<double>(lines * count)});
    if (parts == 1) return;
    candidates = places;
    count = parts;
  }
}

}  // namespace wootz::vulkan

#include "vulkan/faults.h"

#include <algorithm>

#include "vulkan/options.h"

namespace wootz::vulkan {
namespace {

bool strikes(int64_t& countdown) { return countdown > 0 && --countdown == 0; }

}  // namespace

void inject_failure(Device& device) {
  if (strikes(options().exhaust)) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate memory");
  if (strikes(options().lose)) check(VK_ERROR_DEVICE_LOST, "run a step");
  if (strikes(options().wipe)) device.queue.simulate_reset();
  if (strikes(options().hang)) device.queue.simulate_hang();
}

void inject_corruption(const Lease& results, std::span<const Copy> downloads) {
  if (!strikes(options().corrupt)) return;
  options().corrupt = 1;
  constexpr std::byte kWrong{1};  // Valid in every type.
  for (const Copy& copy : downloads) std::fill_n(copy.host, copy.bytes, kWrong);
  if (results && results->host() != nullptr) std::fill_n(results->host(), results->bytes(), kWrong);
}

}  // namespace wootz::vulkan

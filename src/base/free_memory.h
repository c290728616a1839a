#pragma once

#include <cstdint>

namespace wootz {

// The bytes that this process could take now, within its container's limit, before the system swaps.
int64_t free_memory();

}  // namespace wootz

#pragma once

#include <cstdint>

namespace wootz {

// The bytes that this process could take now, within its container's limit, before the system swaps.
int64_t free_memory();

// Throws kOutOfMemory if so many bytes are many, and more than that: the system would grant them, and end the
// process when they are touched.
void require_free_memory(int64_t bytes);

}  // namespace wootz

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace wootz {

// A cache line, the widest vector, and what TensorFlow asks of a buffer that it adopts.
inline constexpr int64_t kAlignment = 64;

// Bytes, with whatever keeps them alive.
using Buffer = std::shared_ptr<std::byte>;

// Uninitialised and aligned; never null. Throws kOutOfMemory.
Buffer allocate_buffer(int64_t bytes);

}  // namespace wootz

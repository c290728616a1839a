#pragma once

#include <cstddef>
#include <cstdint>

// Lets the sanitizers see into the memory and the threads that the engine manages by itself. In other builds
// nothing is left of this.

#if defined(__has_feature)
#define WOOTZ_HAS_FEATURE(name) __has_feature(name)
#else
#define WOOTZ_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || WOOTZ_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define WOOTZ_ADDRESS_SANITIZER
#endif

namespace wootz {

#if defined(__SANITIZE_THREAD__) || WOOTZ_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kHasThreadSanitizer = true;
#else
inline constexpr bool kHasThreadSanitizer = false;
#endif

// To touch poisoned bytes is an error, as if they had been freed.
#ifdef WOOTZ_ADDRESS_SANITIZER
inline constexpr bool kHasAddressSanitizer = true;
inline void poison(const std::byte* start, int64_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void unpoison(const std::byte* start, int64_t bytes) { __asan_unpoison_memory_region(start, bytes); }
#else
inline constexpr bool kHasAddressSanitizer = false;
inline void poison(const std::byte* /*start*/, int64_t /*bytes*/) {}
inline void unpoison(const std::byte* /*start*/, int64_t /*bytes*/) {}
#endif

}  // namespace wootz

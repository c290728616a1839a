#include "formats/checksum.h"

#include <cstring>

namespace wootz::formats {

// Every processor that the engine runs on has an instruction for it, which keeps up with memory. In assembly,
// since the compilers' intrinsics each need another switch.
uint32_t checksum(std::string_view bytes, uint32_t before) {
  uint64_t state = ~before;
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  for (uint64_t word = 0; end - at >= 8; at += 8) {
    std::memcpy(&word, at, sizeof word);
#if defined(__x86_64__)
    asm("crc32q %1, %0" : "+r"(state) : "r"(word));
#else
    asm(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
#endif
  }
  for (; at < end; ++at) {
#if defined(__x86_64__)
    asm("crc32b %1, %k0" : "+r"(state) : "q"(*at));
#else
    asm(".arch_extension crc\ncrc32cb %w0, %w0, %w1"
        : "+r"(state)
        : "r"(uint32_t{static_cast<uint8_t>(*at)}));
#endif
  }
  return ~static_cast<uint32_t>(state);
}

}  // namespace wootz::formats

#pragma once

#include <cstdint>
#include <string_view>

namespace wootz::formats {

// The CRC-32C of `bytes`, or of the bytes whose checksum is `before` and then these.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

}  // namespace wootz::formats

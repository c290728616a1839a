#pragma once

#include <cstdint>
#include <string_view>

namespace wootz {

// FNV-1a. Unlike std::hash it is the same in every process, so it can name files.
constexpr uint64_t stable_hash(std::string_view content) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : content) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace wootz

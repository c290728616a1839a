#pragma once

#include <sstream>
#include <string>

namespace wootz {

// Streams its arguments into one string.
template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

}  // namespace wootz

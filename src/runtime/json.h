#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace wootz::runtime {

inline std::string json_string(const std::string& content) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char c : content) {
    const auto code = static_cast<unsigned char>(c);
    if (code < ' ' || c == '"' || c == '\\') {
      result += text("\\u00", kDigits[code >> 4], kDigits[code & 15]);
    } else {
      result += c;
    }
  }
  return result + '"';
}

}  // namespace wootz::runtime

#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace wootz {

enum class ErrorCode {
  kInvalidArgument,  // The caller's data or graph breaks a rule.
  kOutOfMemory,
  kUnsupported,  // Valid, but not something that Wootz does.
  kInternal,     // A bug in Wootz.
};

// The engine's one exception. Front doors catch it: it never crosses a C boundary.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  // The same error, led by the place where it happened.
  Error within(const std::string& place) const { return {code_, text(place, ": ", what())}; }

 private:
  ErrorCode code_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, text(parts...));
}

// Rejects the caller's input, with the message `parts`, unless `condition` holds.
template <typename... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(ErrorCode::kInvalidArgument, parts...);
  }
}

}  // namespace wootz

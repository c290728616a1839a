#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace wootz {

enum class ErrorCode {
  kInvalidArgument,  // The caller's data or graph breaks a rule.
  kOutOfMemory,
  kUnsupported,  // Valid, but not something that Wootz does.
  kSingular,     // A matrix cannot be factorised.
  kBadFile,      // A file is damaged, of another kind, or from a later version.
  kIo,           // The system refused to read or write.
  kInternal,     // A bug in Wootz.
};

// The engine's one exception. Front doors catch it: it never crosses a C boundary.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, int system_code = 0)
      : std::runtime_error(message), code_(code), system_code_(system_code) {}

  ErrorCode code() const { return code_; }
  int system_code() const { return system_code_; }  // errno, for kIo.

  // The same error, led by the place where it happened.
  Error within(const std::string& place) const { return {code_, text(place, ": ", what()), system_code_}; }

 private:
  ErrorCode code_;
  int system_code_;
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

#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

#include "../wootz.h"

namespace wootz {
inline namespace v1 {

// What every function throws where its twin in C fails.
class Error : public std::runtime_error {
 public:
  Error(wootz_status status, const std::string& message, int error_number = 0)
      : std::runtime_error(message), status_(status), error_number_(error_number) {}

  wootz_status status() const { return status_; }
  int error_number() const { return error_number_; }  // The errno of a WOOTZ_IO_ERROR, and else 0.

 private:
  wootz_status status_;
  int error_number_;
};

// For calls of the C API.
inline void check(wootz_status status) {
  if (status == WOOTZ_OK) return;
  const int error_number = status == WOOTZ_IO_ERROR ? errno : 0;
  throw Error(status, wootz_error_message(), error_number);
}

namespace internal {

[[noreturn]] inline void refuse(const std::string& message) { throw Error(WOOTZ_INVALID_ARGUMENT, message); }

// C would silently stop at a NUL, and so name another file or weight.
inline const char* text(const std::string& content, const char* name) {
  if (content.find('\0') != std::string::npos) refuse("'" + std::string(name) + "' must not contain NUL");
  return content.c_str();
}

inline const char* name_or_null(const std::string& name) {
  return name.empty() ? nullptr : text(name, "name");
}

}  // namespace internal
}  // namespace v1
}  // namespace wootz

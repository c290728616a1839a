#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "base/shape.h"

// Protocol buffers, by the numbers of their fields.
namespace wootz::formats {

// A view of a message that may be hostile. It allocates only what it is asked for, and throws
// kInvalidArgument for what is malformed or of another type. A field that is missing reads as zero, or empty.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  int highest_field() const;
  int64_t count(int field) const;

  int64_t integer(int field) const;  // A sint64.
  double real(int field) const;
  std::string_view bytes(int field) const;
  Dims integers(int field) const;  // Packed.

  // Of a repeated field.
  void for_each(int field, FunctionRef<void(std::string_view)> visit) const;

 private:
  std::string_view bytes_;
};

// The same fields, written in the order of the calls.
class MessageWriter {
 public:
  MessageWriter& integer(int field, int64_t value);
  MessageWriter& real(int field, double value);
  MessageWriter& bytes(int field, std::string_view value);
  MessageWriter& integers(int field, const Dims& values);
  MessageWriter& message(int field, const MessageWriter& value) { return bytes(field, value.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Text from a file, fit for an error: in quotes, cut short, and with a `?` for what is not printable.
std::string excerpt(std::string_view content);

}  // namespace wootz::formats

#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "formats/files.h"

// Protocol buffers, read from a file that may be hostile and is never all in memory. What is malformed throws
// kInvalidArgument.
namespace wootz::formats::onnx::reading {

// Some bytes of a file.
struct Span {
  int64_t end() const { return offset + length; }

  int64_t offset = 0, length = 0;
};

class Source {
 public:
  explicit Source(const std::string& path) : file_(path) {}

  Span whole() const { return {0, file_.size()}; }

  // A short span. The view lasts until the next one.
  std::string_view view(Span span);

  void read(Span span, void* target);

 private:
  InputFile file_;
  std::string window_;
  int64_t window_offset_ = 0;
};

// How a number lies in a field. The fixed ones say their bytes.
enum class Coding : uint8_t { kVarint = 0, kFixed32 = 4, kFixed64 = 8 };

// Walks the fields of a message.
class Fields {
 public:
  Fields(Source& source, Span message) : source_(source), at_(message.offset), end_(message.end()) {}

  bool next();
  int number() const { return number_; }

  // The field's content. These throw if it has another type.
  int64_t integer() const;
  Span span() const;
  std::string string() const;
  Fields message() const { return {source_, span()}; }

  // The bits of the field's number, or of each if they are packed.
  void for_each_number(Coding coding, FunctionRef<void(uint64_t)> visit) const;

 private:
  uint64_t take(Coding coding);
  void require_room(uint64_t bytes) const;
  void require_type(bool is_right) const;

  Source& source_;
  int64_t at_, end_;
  int number_ = 0;
  bool is_span_ = false;
  Coding coding_ = Coding::kVarint;
  uint64_t content_ = 0;  // A number, or the length of a span that ends at `at_`.
};

}  // namespace wootz::formats::onnx::reading

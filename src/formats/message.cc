#include "formats/message.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace wootz::formats {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// `take` must consume the field that the reader stands at.
void scan(std::string_view bytes, FunctionRef<void(pbf_reader&)> take) {
  try {
    for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) take(reader);
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidArgument, "a message is malformed (", error.what(), ")");
  }
}

void scan(std::string_view bytes, int field, pbf_wire_type type, FunctionRef<void(pbf_reader&)> take) {
  scan(bytes, [&](pbf_reader& reader) {
    if (static_cast<int>(reader.tag()) != field) return reader.skip();
    require(reader.wire_type() == type, "field ", field, " of a message has the wrong type");
    take(reader);
  });
}

}  // namespace

int Message::highest_field() const {
  int highest = 0;
  scan(bytes_, [&](pbf_reader& reader) {
    highest = std::max(highest, static_cast<int>(reader.tag()));
    reader.skip();
  });
  return highest;
}

int64_t Message::count(int field) const {
  int64_t count = 0;
  scan(bytes_, [&](pbf_reader& reader) {
    count += static_cast<int>(reader.tag()) == field ? 1 : 0;
    reader.skip();
  });
  return count;
}

int64_t Message::integer(int field) const {
  int64_t value = 0;
  scan(bytes_, field, pbf_wire_type::varint, [&](pbf_reader& reader) { value = reader.get_sint64(); });
  return value;
}

double Message::real(int field) const {
  double value = 0;
  scan(bytes_, field, pbf_wire_type::fixed64, [&](pbf_reader& reader) { value = reader.get_double(); });
  return value;
}

std::string_view Message::bytes(int field) const {
  std::string_view value;
  for_each(field, [&](std::string_view content) { value = content; });
  return value;
}

Dims Message::integers(int field) const {
  constexpr int64_t kLongest = 1 << 20;
  Dims values;
  scan(bytes_, field, pbf_wire_type::length_delimited, [&](pbf_reader& reader) {
    for (const int64_t value : reader.get_packed_sint64()) {
      require(values.rank() < kLongest, "a list has more than ", kLongest, " numbers");
      values.push_back(value);
    }
  });
  return values;
}

void Message::for_each(int field, FunctionRef<void(std::string_view)> visit) const {
  scan(bytes_, field, pbf_wire_type::length_delimited, [&](pbf_reader& reader) {
    const protozero::data_view content = reader.get_view();
    visit({content.data(), content.size()});
  });
}

MessageWriter& MessageWriter::integer(int field, int64_t value) {
  pbf_writer(bytes_).add_sint64(field, value);
  return *this;
}

MessageWriter& MessageWriter::real(int field, double value) {
  pbf_writer(bytes_).add_double(field, value);
  return *this;
}

MessageWriter& MessageWriter::bytes(int field, std::string_view value) {
  pbf_writer(bytes_).add_bytes(field, value.data(), value.size());
  return *this;
}

MessageWriter& MessageWriter::integers(int field, const Dims& values) {
  pbf_writer(bytes_).add_packed_sint64(field, values.begin(), values.end());
  return *this;
}

std::string excerpt(std::string_view content) {
  constexpr size_t kLongest = 60;
  std::string shown(content.substr(0, kLongest));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text("'", shown, content.size() > kLongest ? "...'" : "'");
}

}  // namespace wootz::formats

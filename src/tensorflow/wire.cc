#include "tensorflow/wire.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace wootz::tensorflow::wire {
namespace {

// Calls `visit(reader)` at each field, which it must consume.
template <typename Visitor>
void read(std::string_view message, const Visitor& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) visit(reader);
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidArgument, "a protocol buffer is malformed: ", error.what());
  }
}

}  // namespace

std::vector<Field> fields(std::string_view message) {
  using enum protozero::pbf_wire_type;
  std::vector<Field> found;
  std::string_view rest = message;
  read(message, [&](protozero::pbf_reader& reader) {
    Field field{.tag = reader.tag(), .delimited = reader.wire_type() == length_delimited};
    switch (reader.wire_type()) {
      case varint: field.number = reader.get_uint64(); break;
      case fixed32: field.number = reader.get_fixed32(); break;
      case fixed64: field.number = reader.get_fixed64(); break;
      default: {
        const protozero::data_view content = reader.get_view();
        field.content = {content.data(), content.size()};
      }
    }
    field.whole = rest.substr(0, rest.size() - reader.length());
    rest.remove_prefix(field.whole.size());
    found.push_back(field);
  });
  return found;
}

Field last(std::string_view message, uint32_t tag) {
  Field found;
  for (const Field& field : fields(message)) {
    if (field.tag == tag) found = field;
  }
  return found;
}

std::vector<int64_t> integers(std::string_view message, uint32_t tag) {
  using enum protozero::pbf_wire_type;
  std::vector<int64_t> values;
  read(message, [&](protozero::pbf_reader& reader) {
    if (reader.tag() == tag && reader.wire_type() == varint) {
      values.push_back(reader.get_int64());
    } else if (reader.tag() == tag && reader.wire_type() == length_delimited) {
      for (const int64_t value : reader.get_packed_int64()) values.push_back(value);
    } else {
      reader.skip();
    }
  });
  return values;
}

std::vector<float> floats(std::string_view message, uint32_t tag) {
  using enum protozero::pbf_wire_type;
  std::vector<float> values;
  read(message, [&](protozero::pbf_reader& reader) {
    if (reader.tag() == tag && reader.wire_type() == fixed32) {
      values.push_back(reader.get_float());
    } else if (reader.tag() == tag && reader.wire_type() == length_delimited) {
      for (const float value : reader.get_packed_float()) values.push_back(value);
    } else {
      reader.skip();
    }
  });
  return values;
}

std::vector<std::string_view> strings(std::string_view message, uint32_t tag) {
  std::vector<std::string_view> values;
  for (const Field& field : fields(message)) {
    if (field.tag == tag && field.delimited) values.push_back(field.content);
  }
  return values;
}

void append(std::string& message, uint32_t tag, int64_t number) {
  protozero::pbf_writer(message).add_int64(tag, number);
}

void append(std::string& message, uint32_t tag, std::string_view content) {
  protozero::pbf_writer(message).add_bytes(tag, content.data(), content.size());
}

void append_message(std::string& message, uint32_t tag, FunctionRef<void()> fill) {
  protozero::pbf_writer outer(message);
  const protozero::pbf_writer inner(outer, tag);  // It writes the length as it ends.
  fill();
}

}  // namespace wootz::tensorflow::wire

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

// Protocol buffers without a schema. TensorFlow exports its own protobuf library, which we must not share.
namespace wootz::tensorflow::wire {

// One field of a message. It points into the message's bytes.
struct Field {
  uint32_t tag = 0;
  bool delimited = false;
  uint64_t number = 0;       // The bits of a varint or a fixed-width value.
  std::string_view content;  // Of a delimited field.
  std::string_view whole;    // With its key, to pass it on untouched.
};

// All of these throw if the message is malformed.
std::vector<Field> fields(std::string_view message);

// The last field with this tag, which is the one that counts; if there is none, zero or empty.
Field last(std::string_view message, uint32_t tag);

// The values of a repeated field, packed or not.
std::vector<int64_t> integers(std::string_view message, uint32_t tag);
std::vector<float> floats(std::string_view message, uint32_t tag);
std::vector<std::string_view> strings(std::string_view message, uint32_t tag);

void append(std::string& message, uint32_t tag, int64_t number);
void append(std::string& message, uint32_t tag, std::string_view content);

// A field whose content is all that `fill` appends to `message`. Large content is then not copied at each
// level.
void append_message(std::string& message, uint32_t tag, FunctionRef<void()> fill);

}  // namespace wootz::tensorflow::wire

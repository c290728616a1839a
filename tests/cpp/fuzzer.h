#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

#include "base/hash.h"

namespace wootz::test {

// Seeded chance, and changes to protocol buffers. _WOOTZ_TEST_FUZZ=SEED makes every fuzzer try other cases,
// and 20 times as many.
class Fuzzer {
 public:
  virtual ~Fuzzer() = default;

  int rounds(int usual) const { return seed_ != nullptr ? 20 * usual : usual; }
  size_t below(size_t limit) { return stream_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <typename List>
  auto pick(const List& list) {
    return *std::next(std::begin(list), below(std::size(list)));
  }

  // Changes one field, at any depth, and keeps the lengths around it right.
  std::string mutated(std::string bytes) {
    using enum protozero::pbf_wire_type;
    const std::vector<size_t> starts = field_starts(bytes);
    if (starts.size() == 1) return mutated_leaf(std::move(bytes));
    const auto end = std::ranges::upper_bound(starts, below(bytes.size()));
    const std::string field = bytes.substr(end[-1], *end - end[-1]);
    protozero::pbf_reader reader(field);
    reader.next();
    const protozero::pbf_tag_type tag = reader.tag();
    std::string other;
    protozero::pbf_writer writer(other);
    if (one_in(20)) {
      other = one_in(2) ? "" : field + field;
    } else if (reader.wire_type() == length_delimited) {
      writer.add_bytes(tag, mutated(reader.get_string()));
    } else if (reader.wire_type() == varint) {
      writer.add_uint64(tag, varint_of(number()));
    } else if (reader.wire_type() == fixed32) {
      writer.add_float(tag, pick(std::array<float, 4>{0, -1, 1e30F, NAN}));
    } else {
      writer.add_double(tag, pick(std::array<double, 4>{0, -1, 1e300, NAN}));
    }
    return bytes.replace(end[-1], field.size(), other);
  }

 protected:
  virtual int64_t number() = 0;
  virtual uint64_t varint_of(int64_t value) const { return static_cast<uint64_t>(value); }

  // Changes content that is not a message.
  virtual std::string mutated_leaf(std::string bytes) = 0;

 private:
  // And the end of the last. Bytes that are no message have none.
  static std::vector<size_t> field_starts(const std::string& bytes) {
    std::vector<size_t> starts = {0};
    try {
      for (protozero::pbf_reader reader(bytes); reader.next();) {
        reader.skip();
        starts.push_back(bytes.size() - reader.length());
      }
    } catch (const protozero::exception&) {
      starts.resize(1);
    }
    return starts;
  }

  const char* const seed_ = std::getenv("_WOOTZ_TEST_FUZZ");
  std::mt19937_64 stream_{seed_ != nullptr ? stable_hash(seed_) : 1};
};

}  // namespace wootz::test

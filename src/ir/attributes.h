#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace wootz::ir {

class Graph;

// A graph inside a node. It sees only its own inputs.
using Region = std::shared_ptr<const Graph>;

// The settings of a node, by name. Flags and enumerations are kept as integers.
class Attributes {
 public:
  struct Entry {
    template <typename T>
    Entry(std::string_view key, T content) : name(key) {
      if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
        value = static_cast<int64_t>(content);
      } else {
        value = std::move(content);
      }
    }
    bool operator==(const Entry&) const = default;

    std::string name;
    std::variant<int64_t, Dims, std::string, Tensor, Region> value;
  };

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries)
      : entries_(std::make_shared<const std::vector<Entry>>(entries)) {}

  // Throws if there is no such attribute, or if it holds another type.
  template <typename T>
  decltype(auto) get(std::string_view name) const {
    if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
      return static_cast<T>(stored<int64_t>(name));
    } else {
      return stored<T>(name);
    }
  }

  // Adds the entry, or replaces the one of its name.
  void set(Entry entry);

  const std::vector<Entry>& entries() const;
  bool operator==(const Attributes& other) const {
    return entries_ == other.entries_ || entries() == other.entries();
  }

 private:
  template <typename T>
  const T& stored(std::string_view name) const {
    for (const Entry& entry : entries()) {
      if (const T* value = std::get_if<T>(&entry.value); value != nullptr && entry.name == name)
        return *value;
    }
    missing(name);
  }

  [[noreturn]] static void missing(std::string_view name);

  std::shared_ptr<const std::vector<Entry>> entries_;  // Shared, since each pass copies every node.
};

}  // namespace wootz::ir

#pragma once

#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/op.h"

// The vocabulary of .wootz files: the ops that may stand in a generic graph, and the enumerations. A file
// that a release has written must open in all later ones, so what is here may be added to, and never changed.
namespace wootz::formats {

// Files hold the names, so the engine is free to renumber.
struct Enumeration {
  struct Enumerator {
    template <typename T>
    Enumerator(std::string_view its_name, T its_value)
        : name(its_name), value(static_cast<int64_t>(its_value)) {}

    std::string_view name;
    int64_t value;
  };

  // Both throw if there is none.
  std::string_view name_of(int64_t value) const;
  int64_t value_of(std::string_view name) const;

  std::string_view title;
  std::vector<Enumerator> enumerators;
};

struct AttributeRule {
  enum class Kind { kInteger, kIntegers, kEnumerator, kText, kTensor, kGraph };

  std::string_view name;
  Kind kind = Kind::kInteger;
  int64_t lowest = std::numeric_limits<int64_t>::min();  // Of each integer.
  int64_t highest = std::numeric_limits<int64_t>::max();
  Dims lengths = {};  // Of a list, unless it may have any.
  const Enumeration* enumeration = nullptr;
  bool is_optional = false;
};

struct OpRule {
  // Throws if the op has no such attribute.
  const AttributeRule& attribute(std::string_view name) const;

  const ir::Op* op;
  std::vector<AttributeRule> attributes = {};
  bool takes_lists = false;
};

struct Vocabulary {
  static const Vocabulary& get();

  // Throws if there is none of that name.
  const OpRule& op(std::string_view name) const;

  Enumeration element_types, value_types, functions, activations, cells, poolings, interpolations, alignments;
  Enumeration methods, schedules;
  std::vector<OpRule> ops;  // By name.
};

}  // namespace wootz::formats

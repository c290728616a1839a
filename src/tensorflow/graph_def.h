#pragma once

#include <compare>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/attribute.h"

// TensorFlow's graphs, as far as we read them. Every other field passes through byte for byte.
// What is parsed borrows its attributes from the bytes that it was parsed from.
namespace wootz::tensorflow {

// One output of a node, by name.
struct Endpoint {
  std::string node;
  int index = 0;

  auto operator<=>(const Endpoint&) const = default;
};

struct NodeDef {
  static NodeDef parse(std::string_view bytes);

  // Null if there is no such attribute.
  const Attribute* find(std::string_view attribute) const;

  // Throws if there is none.
  const Attribute& at(std::string_view attribute) const;

  // Zero, false or empty if there is none, as Grappler may leave out an attribute that has its default.
  Attribute or_zero(std::string_view attribute) const;

  // Whether its op is one of these, and whether its op's name holds one of these.
  bool is_any(std::initializer_list<std::string_view> ops) const;
  bool mentions_any(std::initializer_list<std::string_view> words) const;

  std::string name;
  std::string op;
  std::string device;
  std::vector<Endpoint> inputs;
  std::vector<std::string> controls;  // The nodes that must finish first.
  std::map<std::string, Attribute, std::less<>> attributes;
  std::string other_fields;
};

struct GraphDef {
  static GraphDef parse(std::string_view bytes);
  std::string serialize() const;

  std::vector<NodeDef> nodes;
  std::string other_fields;  // The function library among them.
};

// Whether every node has a full device name. Graphs that are frozen or converted, and then saved, have none.
bool is_placed(const GraphDef& graph);

// The nodes that stand for the inputs and outputs of a function.
NodeDef argument_node(std::string name, int64_t index, DType dtype);
NodeDef result_node(std::string name, int64_t index, DType dtype, Endpoint value);

}  // namespace wootz::tensorflow

#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "tensorflow/graph_def.h"

// A short way to write GraphDefs, with a node on each line, and comments after #:
//
//   x = _Arg shape=<2,3>
//   y = Sum x [0,1] keep_dims=true ^other
//
// An attribute is an integer, a real, a flag, a type, a "string", a list of those in brackets, or a <shape>.
// A constant, as an input or as the attribute "value", is a number or a list, and then perhaps a shape that
// its last number fills; 2L is an int64. As an input it waits for what its node waits for.
// Nodes are on the CPU, "T" and "dtype" are float unless they are given, and _Arg and _Retval are numbered.
namespace wootz::tensorflow::notation {

inline constexpr std::string_view kCpu = "/job:localhost/replica:0/task:0/device:CPU:0";

// Owns the bytes that attributes borrow.
class Strings {
 public:
  Attribute keep(std::string bytes) { return Attribute(kept_.emplace_back(std::move(bytes))); }

 private:
  std::deque<std::string> kept_;
};

// These three give serialised AttrValues.
std::string attribute(std::string_view spelling);
std::string shape_attribute(const Shape& shape);
std::string constant(DataType type, const Shape& shape, const Dims& numbers);

// A serialised GraphDef.
std::string graph(std::string_view lines);

}  // namespace wootz::tensorflow::notation

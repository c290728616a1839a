#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/respelling.h"

// Writes the nodes that stand for one float32 op that updates variables, in the notation of arithmetic.
namespace wootz::tensorflow::update {

class Writer;

struct Value {
  Writer* writer = nullptr;
  std::string node;
  bool is_scalar = false;
};

class Writer {
 public:
  explicit Writer(const NodeDef& update) : update_(update) {}

  // Each of these takes the update's next input. Its variables and its gradient must have one shape.
  Value variable();
  Value gradient();
  Value scalar();

  bool flag(std::string_view attribute) const { return update_.or_zero(attribute).flag(); }

  Value constant(float number);
  Value compute(const std::string& op, const std::vector<Value>& operands);

  // Takes the new value of each variable, in order.
  Respelling finish(const std::vector<Value>& assigned) &&;

 private:
  const Endpoint& next_input();
  Value add(NodeDef node, bool is_scalar);
  Value take(std::string op, bool is_scalar);
  std::string part(const std::string& name) const { return update_.name + "/spelled_out/" + name; }

  const NodeDef& update_;
  size_t taken_ = 0;
  std::vector<NodeDef> nodes_;
  std::vector<std::string> arrivals_;  // Done once the update could have started.
};

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator-(float a, const Value& b);
Value operator*(float a, const Value& b);

// Any other element-wise op, by TensorFlow's name for it.
template <typename... Others>
Value call(const std::string& op, const Value& first, const Others&... others) {
  return first.writer->compute(op, {first, others...});
}

}  // namespace wootz::tensorflow::update

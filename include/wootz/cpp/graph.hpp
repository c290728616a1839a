#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensor.hpp"

namespace wootz {
inline namespace v1 {
namespace internal {

// What values hold on to. Those that a custom op's gradient gets are only lent: they have no graph here, and
// expire when it returns.
struct Owner {
  std::unique_ptr<wootz_graph, void (*)(wootz_graph*)> graph{nullptr, wootz_graph_free};
  bool expired = false;
};

}  // namespace internal

// It keeps its graph alive.
class Value {
 public:
  Value() = default;  // None, for what is optional.
  Value(std::shared_ptr<internal::Owner> owner, wootz_value* value)
      : owner_(std::move(owner)), value_(value) {}

  wootz_value* get() const {
    if (owner_ && owner_->expired) internal::refuse("a value of a gradient was used after that had returned");
    return value_;
  }

  wootz_dtype dtype() const { return wootz_value_dtype(get()); }
  Dims shape() const { return internal::from_c(wootz_value_shape(get())); }

  // Takes a value of the same graph from the C API.
  Value adopt(wootz_value* other) const { return {owner_, other}; }

  // A constant of the same graph.
  Value constant(const Tensor& tensor) const {
    if (get() == nullptr || !owner_->graph) {
      internal::refuse("constant: it needs a Graph; in a gradient, constants can only be numbers");
    }
    wootz_value* result = nullptr;
    check(wootz_constant(owner_->graph.get(), tensor.get(), &result));
    return adopt(result);
  }

 private:
  std::shared_ptr<internal::Owner> owner_;
  wootz_value* value_ = nullptr;
};

using Values = std::vector<Value>;

class Graph {
 public:
  explicit Graph(uint64_t seed = 0) {
    wootz_graph* graph = nullptr;
    check(wootz_graph_create(seed, &graph));
    owner_->graph.reset(graph);
  }

  wootz_graph* get() const { return owner_ ? owner_->graph.get() : nullptr; }

  Value input(const std::string& name, const Dims& shape, wootz_dtype dtype = WOOTZ_FLOAT32) const {
    return add(wootz_input, internal::text(name, "name"), dtype, internal::to_c(shape));
  }

  Value weight(const std::string& name, const Tensor& initial) const {
    return add(wootz_weight, internal::text(name, "name"), initial.get());
  }

  Value constant(const Tensor& tensor) const { return add(wootz_constant, tensor.get()); }

 private:
  template <typename Function, typename... Arguments>
  Value add(Function function, Arguments... arguments) const {
    wootz_value* value = nullptr;
    check(function(get(), arguments..., &value));
    return {owner_, value};
  }

  std::shared_ptr<internal::Owner> owner_ = std::make_shared<internal::Owner>();
};

namespace internal {

// Calls a C function that gives one value, in the graph of `operand`.
template <typename Function, typename... Arguments>
Value build(const Value& operand, Function function, Arguments... arguments) {
  wootz_value* value = nullptr;
  check(function(arguments..., &value));
  return operand.adopt(value);
}

inline Values adopt_all(const Value& operand, wootz_value* const* values, size_t count) {
  Values result(count);
  for (size_t i = 0; i < count; ++i) result[i] = operand.adopt(values[i]);
  return result;
}

inline Value first_of(const Values& values) { return values.empty() ? Value() : values.front(); }

}  // namespace internal
}  // namespace v1
}  // namespace wootz

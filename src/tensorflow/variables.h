#pragma once

#include <optional>
#include <vector>

#include "tensorflow/topology.h"

namespace wootz::tensorflow {

// What a node does to the whole of a resource variable, whose handle is its first input.
enum class Access { kNone, kRead, kAssign, kAdd, kSubtract };

Access access_of(const NodeDef& node);

constexpr bool is_update(Access access) { return access == Access::kAdd || access == Access::kSubtract; }
constexpr bool is_write(Access access) { return access == Access::kAssign || is_update(access); }

// Nothing unless the node is a variable's handle that tells it.
std::optional<Shape> variable_shape(const NodeDef& handle);

struct Variable {
  int writes = 0;
  bool writes_are_chained = true;  // Each waits directly for the one before.
  bool may_be_scalar = true;

  // Its handle goes to an op that may update it in place, such as a scatter or a function.
  bool escapes = false;
  bool is_gathered = false;  // One of TensorFlow's kernels takes rows straight from it.
};

// The resource variables whose handles are arguments of a graph, or are made in it.
class Variables {
 public:
  explicit Variables(const Topology& topology);

  // The number of the variable that a node accesses, or -1.
  int accessed_by(int node) const { return accessed_[node]; }

  const Variable& operator[](int number) const { return variables_[number]; }

 private:
  std::vector<Variable> variables_;
  std::vector<int> accessed_;
};

}  // namespace wootz::tensorflow

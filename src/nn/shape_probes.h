#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace wootz::nn {

// Finds the shapes in a generic graph that is still growing, with no shape rules of its own. It lowers what
// it is asked about several times, each with another number for the sizes that are not fixed. A size on which
// the probes agree is fixed.
class ShapeProbes {
 public:
  explicit ShapeProbes(const ir::Graph& graph);
  ~ShapeProbes();

  // Each input needs this before it is met. A size may be kAny.
  void declare(ir::Value input, const Shape& shape);

  // Throws the lowering's error unless two probes pass: a size that is not fixed must be free to vary.
  Shape shape(ir::Value value);

 private:
  class Probe;

  std::vector<std::unique_ptr<Probe>> probes_;
};

}  // namespace wootz::nn

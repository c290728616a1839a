#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "ir/builder.h"

// The kernels that the benchmarks time, on either device.
namespace wootz::bench {

using Tensors = std::vector<Tensor>;
using Recipe = std::function<ir::Values(ir::Builder&, const ir::Values& inputs)>;

struct Case {
  std::string name;

  // Only useful arithmetic counts: two flops for each term of a matrix product, else one for each op on an
  // element.
  double flops;

  std::function<Tensors()> make_inputs;
  Recipe recipe;

  // A generic graph.
  ir::Graph graph_for(const Tensors& inputs) const;
};

std::vector<Case> all_cases();

inline double seconds_of(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

}  // namespace wootz::bench

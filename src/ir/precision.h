#pragma once

#include <set>
#include <string>

namespace wootz::ir {

// Which layers may compute in float16. A layer is the nodes with one source.
struct Precision {
  bool is_half(const std::string& layer) const { return has_halves && !float32_layers.contains(layer); }

  bool has_halves = false;
  std::set<std::string> float32_layers;  // The exceptions.
};

}  // namespace wootz::ir

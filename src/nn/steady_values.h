#pragma once

#include "nn/snapshot.h"

namespace wootz::nn {

// The values of a function that follow from its weights and constants alone, and are no larger than those.
class SteadyValues {
 public:
  SteadyValues(const Function& function, const std::vector<Shape>& weights);

  bool contains(ir::Value value) const { return shapes_[value].has_value(); }
  const Shape& shape(ir::Value value) const { return shapes_[value].value(); }

  // Whether it follows from a weight or a large constant. The passes do better with small ones in sight.
  bool is_weighty(ir::Value value) const { return is_weighty_[value.node]; }

 private:
  ir::ValueMap<std::optional<Shape>> shapes_;
  std::vector<bool> is_weighty_;  // By node.
};

}  // namespace wootz::nn

#pragma once

#include "nn/half_tensors.h"
#include "nn/snapshot.h"

namespace wootz::nn {

// Who uses floats in a function, its loops and branches included, and for what. Layers go by their numbers.
struct FloatSurvey {
  // A weight or a constant.
  struct Stored {
    Tensor constant;  // Empty for a weight.
    std::set<int> readers;
    Fidelity fidelity = Fidelity::kAsAWhole;
  };

  explicit FloatSurvey(const Function& function);

  std::vector<std::string> layers;  // Those that take or give floats, in order.
  std::map<std::string, int> numbers;
  std::vector<Stored> stored;  // The function's weights come first.
  std::set<int> exact_layers;  // Their floats become sizes or ids.
};

// Whether a node reads the elements of its operands, and not only their shapes.
bool reads_elements(const ir::Node& node);

bool is_control(const ir::Node& node);

}  // namespace wootz::nn

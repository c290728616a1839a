#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ir/op.h"
#include "tensorflow/survey.h"

// Which nodes the engine takes. A claim is a promise: once the graph is cut, TensorFlow cannot take one back.
namespace wootz::tensorflow {

struct Verdict {
  bool claimed = false;
  std::string reason;  // Why not.

  ir::DTypes inputs;  // But for a variable's handle.
  ir::DTypes outputs;
  bool works = false;  // It does more than pass on its inputs, a constant or a variable.

  // Its outputs follow from constants and shapes alone.
  bool is_static = false;

  bool has_list() const {
    return std::ranges::count(inputs, DType::kList) + std::ranges::count(outputs, DType::kList) > 0;
  }
};

// A verdict for each node.
std::vector<Verdict> judge(const Survey& survey);

}  // namespace wootz::tensorflow

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensorflow/survey.h"

namespace wootz::tensorflow {

struct Optimized {
  std::optional<std::string> graph = {};  // Nothing if it is to stay as it is.

  // How many nodes are left to TensorFlow, by op and reason.
  using Left = std::map<std::pair<std::string, std::string>, int64_t>;
  Left left = {};
};

// The graph optimizer: a serialised GraphDef in, and one with clusters out. Throws if it is malformed.
Optimized optimize(std::string_view graph_def, const Demands& demands);

}  // namespace wootz::tensorflow

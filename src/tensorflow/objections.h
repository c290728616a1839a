#pragma once

#include <string>

#include "tensorflow/topology.h"

namespace wootz::tensorflow {

// Why nothing in this graph is claimed, or nothing.
std::string find_objection(const Topology& topology);

}  // namespace wootz::tensorflow

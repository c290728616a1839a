#pragma once

#include "tensorflow/binding/abi.h"

namespace wootz::tensorflow {

// Fills in the functions through which Grappler runs our graph optimizer.
void describe_optimizer(TP_Optimizer& optimizer);

}  // namespace wootz::tensorflow

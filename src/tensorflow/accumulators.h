#pragma once

#include "tensorflow/graph_def.h"

namespace wootz::tensorflow {

// Where Grappler fears for memory, as it does for most large models, it turns an AddN into a temporary
// reference variable that each term is added to. This turns those back: the engine plans its own memory.
GraphDef without_accumulators(GraphDef graph);

}  // namespace wootz::tensorflow

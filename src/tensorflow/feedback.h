#pragma once

#include "tensorflow/graph_def.h"

namespace wootz::tensorflow {

// Notes on each cluster op of a cut graph which outputs come back as inputs, by way of a variable. With
// `may_defer`, also those of them that none of TensorFlow's kernels looks into: see ClusterFunction.
void mark_feedback(GraphDef& graph, bool may_defer);

}  // namespace wootz::tensorflow

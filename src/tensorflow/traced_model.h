#pragma once

#include "nn/snapshot.h"
#include "tensorflow/graph_def.h"

namespace wootz::tensorflow {

// The model of a pure function that takes the inputs and then `weights`. Each _Arg and _Retval has its name
// in the model as "port", and an input or output its "shape"; a weight may be marked "frozen" or
// "untrainable".
//
// Throws kUnsupported, with all the ops that the engine lacks.
nn::Snapshot import_model(const GraphDef& function, const std::vector<Tensor>& weights);

}  // namespace wootz::tensorflow

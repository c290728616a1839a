#pragma once

#include "formats/onnx/write/graph.h"
#include "nn/snapshot.h"

namespace wootz::formats::onnx::writing {

// What predicts, ready to be encoded. Throws kUnsupported, with all that ONNX cannot say.
Graph graph_of(const nn::Snapshot& snapshot);

}  // namespace wootz::formats::onnx::writing

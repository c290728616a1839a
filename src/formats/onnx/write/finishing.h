#pragma once

#include "formats/onnx/write/graph.h"
#include "nn/snapshot.h"

// The passes that make a translated graph ready for its file, in their order.
namespace wootz::formats::onnx::writing {

// Makes a constant that is added to each channel of a convolution its bias. It also drops the nodes that no
// output needs.
void absorb_biases(Graph& graph, const nn::Precision& precision);

// Gives float16 to the products of the layers that may have it, and to what follows them and cannot leave its
// range by much. The rest stays float32: every norm, and each node with a constant that float16 would spoil.
void halve(Graph& graph, const nn::Precision& precision);

// Names each slot and node, once. The ports' names come first, then the weights' and the layers'. An output
// also takes the sizes that its port fixes.
void assign_names(Graph& graph, const std::vector<nn::Port>& outputs);

// Of the main graph and all within it, inner ones before the node that has them.
void for_each_node(Graph& graph, FunctionRef<void(Node&)> visit, int body = Graph::kMain);

}  // namespace wootz::formats::onnx::writing

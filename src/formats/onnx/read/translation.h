#pragma once

#include "formats/onnx/read/draft.h"
#include "formats/onnx/read/storage.h"

// From a file's description to a model, in two steps.
namespace wootz::formats::onnx::reading {

// The ends of a model in a Draft.
struct Ends {
  std::vector<nn::Port> input_ports, output_ports;
  ir::Values inputs, outputs;
  ir::Value seed;
};

// Spells the whole graph. Throws kUnsupported with all that it cannot spell, or else kInvalidArgument for the
// first fault of the file.
Ends translate(const Description& description, const Storage& storage, Draft& draft);

// Cuts the model out of the draft, and reads its weights, each as the graph takes it.
nn::Snapshot assemble(Draft& draft, const Ends& ends, const Storage& storage);

}  // namespace wootz::formats::onnx::reading

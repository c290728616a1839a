#pragma once

#include <string>

#include "nn/snapshot.h"

// ONNX files, as docs/models.md describes them.
namespace wootz::formats {

// The snapshot has been checked. Throws kIo; kBadFile, with the cause; or kUnsupported, with all that the
// engine lacks.
nn::Snapshot read_onnx(const std::string& path);

// Writes what predicts, atomically. Throws kIo; or kUnsupported, with all that ONNX cannot say.
void write_onnx(const nn::Snapshot& snapshot, const std::string& path);

}  // namespace wootz::formats

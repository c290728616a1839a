#pragma once

#include <string>

#include "nn/snapshot.h"

// The .wootz file, which docs/file-format.md describes.
namespace wootz::formats {

// Atomic: a failure or a crash leaves what was at the path. Throws kIo, with errno in Error::system_code.
void write_wootz(const nn::Snapshot& snapshot, const std::string& path);

// The snapshot has been checked. Throws kIo; kBadFile, with the cause; or kUnsupported, naming the custom ops
// that are not registered.
nn::Snapshot read_wootz(const std::string& path);

}  // namespace wootz::formats

#pragma once

#include <string>

#include "nn/snapshot.h"

// A model's file, in any format that the native library knows.
namespace wootz::formats {

// Goes by the file's content.
nn::Snapshot read_model(const std::string& path);

// Goes by the path's suffix.
void write_model(const nn::Snapshot& snapshot, const std::string& path);

}  // namespace wootz::formats

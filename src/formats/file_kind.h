#pragma once

#include <string_view>

namespace wootz::formats {

// What a file that starts with these bytes seems to be, such as "an HDF5 file, such as Keras's .h5"; or
// nothing.
std::string_view guess_file_kind(std::string_view start);

// Whether it starts as ONNX and Core ML models do: as a protocol buffer whose first field is a small version.
bool starts_with_version(std::string_view start);

}  // namespace wootz::formats

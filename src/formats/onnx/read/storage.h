#pragma once

#include <filesystem>

#include "base/tensor.h"
#include "formats/onnx/read/description.h"

// ONNX's types, and the elements of its tensors.
namespace wootz::formats::onnx::reading {

// The engine's type that holds this one's values, if any does. float64 is rounded.
std::optional<DType> find_dtype(DataType type);

// Whether the engine's arithmetic on that type would give other answers. Such values may be moved and cast,
// and no more. float16 does not count: it is computed in float32 on purpose.
bool is_foreign(DataType type);

std::string name_of(DataType type);

class Storage {
 public:
  Storage(Source& source, const std::string& path);

  // Throws unless the tensor's data is all there, and may be read. Its type must be one of `find_dtype`'s.
  void check(const StoredTensor& tensor) const;

  Tensor load(const StoredTensor& stored) const;

 private:
  struct Place {
    std::filesystem::path file;
    int64_t offset;
  };

  Place locate_external(const StoredTensor& tensor) const;

  Source& source_;
  std::filesystem::path folder_;
};

}  // namespace wootz::formats::onnx::reading

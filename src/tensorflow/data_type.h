#pragma once

#include <iosfwd>
#include <optional>

#include "base/dtype.h"

namespace wootz::tensorflow {

// TensorFlow's element types, by its own numbers. Only those that we look for have a name here.
enum class DataType : int {
  kFloat = 1,
  kInt32 = 3,
  kInt64 = 9,
  kBool = 10,
  kResource = 20,
  kVariant = 21,
  kUint64 = 23
};

std::optional<DType> find_dtype(DataType type);
DType to_dtype(DataType type);  // Throws kUnsupported.
DataType to_data_type(DType dtype);

// Like `to_dtype`, but also refuses uint64, which the engine only hands on as the key of a random stream.
DType computable_dtype(DataType type);

// Like `to_dtype`, but also takes a variant, for a list. That holds once the ops that make it are claimed
// too.
DType carried_dtype(DataType type);

std::ostream& operator<<(std::ostream& stream, DataType type);

}  // namespace wootz::tensorflow

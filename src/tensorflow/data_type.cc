#include "tensorflow/data_type.h"

#include <array>
#include <ostream>

#include "base/error.h"

namespace wootz::tensorflow {

std::optional<DType> find_dtype(DataType type) {
  switch (type) {
    case DataType::kFloat: return DType::kFloat32;
    case DataType::kInt32: return DType::kInt32;
    case DataType::kInt64: return DType::kInt64;
    case DataType::kBool: return DType::kBool;
    case DataType::kUint64: return DType::kUint64;
    default: return std::nullopt;
  }
}

DType to_dtype(DataType type) {
  const std::optional<DType> dtype = find_dtype(type);
  if (!dtype) fail(ErrorCode::kUnsupported, "Wootz does not compute on ", type);
  return *dtype;
}

DType computable_dtype(DataType type) {
  if (type == DataType::kUint64) fail(ErrorCode::kUnsupported, "Wootz does not compute on ", type);
  return to_dtype(type);
}

DType carried_dtype(DataType type) { return type == DataType::kVariant ? DType::kList : to_dtype(type); }

DataType to_data_type(DType dtype) {
  switch (dtype) {
    case DType::kInt32: return DataType::kInt32;
    case DType::kInt64: return DataType::kInt64;
    case DType::kBool: return DataType::kBool;
    case DType::kUint64: return DataType::kUint64;
    case DType::kList: return DataType::kVariant;
    case DType::kFloat32: break;
  }
  return DataType::kFloat;
}

std::ostream& operator<<(std::ostream& stream, DataType type) {
  static constexpr std::array kNames = {"no type",    "float32", "float64",   "int32",   "uint8",   "int16",
                                        "int8",       "string",  "complex64", "int64",   "bool",    "qint8",
                                        "quint8",     "qint32",  "bfloat16",  "qint16",  "quint16", "uint16",
                                        "complex128", "float16", "resource",  "variant", "uint32",  "uint64"};
  const auto number = static_cast<size_t>(type);
  return number < kNames.size() ? stream << kNames[number] : stream << "type " << static_cast<int>(type);
}

}  // namespace wootz::tensorflow

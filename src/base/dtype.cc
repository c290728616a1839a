#include "base/dtype.h"

#include <ostream>

namespace wootz {

std::ostream& operator<<(std::ostream& stream, DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return stream << "float32";
    case DType::kInt32: return stream << "int32";
    case DType::kInt64: return stream << "int64";
    case DType::kBool: return stream << "bool";
    case DType::kUint64: return stream << "uint64";
    case DType::kList: return stream << "list";
  }
  return stream;
}

}  // namespace wootz

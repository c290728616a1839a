#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "tensorflow/data_type.h"

namespace wootz::tensorflow {

// A serialised AttrValue, decoded on demand. Read as another kind than it holds, it is zero or empty.
class Attribute {
 public:
  // Borrows the bytes, since a constant may be hundreds of megabytes.
  explicit Attribute(std::string_view bytes) : bytes_(bytes) {}

  static Attribute of_integer(int64_t value);
  static Attribute of_integers(const Dims& values);
  static Attribute of_flag(bool value);
  static Attribute of_string(std::string_view value);
  static Attribute of_type(DataType type);
  static Attribute of_type(DType dtype) { return of_type(to_data_type(dtype)); }
  static Attribute of_types(const std::vector<DType>& dtypes);
  static Attribute of_tensor(const Tensor& tensor);
  static Attribute of_scalar_shape();

  std::string_view bytes() const { return bytes_; }

  int64_t integer() const;
  bool flag() const;
  float real() const;
  std::string_view string() const;
  DataType type() const;
  Dims integers() const;
  std::vector<std::string_view> strings() const;
  std::vector<DataType> types() const;

  // A shape, or the first of a list: -1 for an unknown size, and nothing for an unknown rank.
  std::optional<Shape> shape() const;

  Shape tensor_shape() const;
  Tensor tensor() const;

 private:
  static Attribute owning(std::string bytes);

  std::string_view bytes_;
  std::shared_ptr<const std::string> owned_;
};

}  // namespace wootz::tensorflow

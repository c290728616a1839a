#include "tensorflow/attribute.h"

#include <bit>

#include "base/error.h"
#include "tensorflow/wire.h"

namespace wootz::tensorflow {
namespace {

// AttrValue's fields. Its list has the same numbers for the same kinds.
enum ValueTag : uint32_t { kList = 1, kString, kInteger, kReal, kFlag, kType, kShape, kTensor };

enum ShapeTag : uint32_t { kAxisSize = 1, kAxis, kUnknownRank };

enum TensorTag : uint32_t {
  kTensorType = 1,
  kTensorShape = 2,
  kContent = 4,
  kFloats = 5,
  kInt32s = 7,
  kInt64s = 10,
  kBools = 11,
  kUint64s = 17,
};

std::optional<Shape> read_shape(std::string_view message) {
  if (wire::last(message, kUnknownRank).number != 0) return std::nullopt;
  Shape shape;
  for (const std::string_view axis : wire::strings(message, kAxis)) {
    shape.push_back(static_cast<int64_t>(wire::last(axis, kAxisSize).number));
  }
  return shape;
}

// A list may be short: its last value repeats, and an empty one means zeros.
template <typename T, typename Listed>
Tensor spread(const std::vector<Listed>& listed, const Shape& shape) {
  // A few bytes must not ask for gigabytes.
  constexpr int64_t kMaxRepeats = 1 << 24;
  if (shape.count() - std::ssize(listed) > kMaxRepeats)
    fail(ErrorCode::kUnsupported, "a constant of shape ", shape, " repeats one value more than 2^24 times");
  Tensor tensor(dtype_of<T>(), shape);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.data<T>()[i] =
        listed.empty() ? T{} : static_cast<T>(listed[std::min<int64_t>(i, std::ssize(listed) - 1)]);
  }
  return tensor;
}

Tensor copy_content(std::string_view content, DType dtype, const Shape& shape) {
  const int64_t bytes = shape.count() * size_of(dtype);
  require(std::ssize(content) == bytes, "a constant of shape ", shape, " has ", content.size(),
          " bytes, not ", bytes);
  Tensor tensor(dtype, shape);
  if (dtype == DType::kBool) {
    std::ranges::transform(content, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(content, tensor.data<char>());
  }
  return tensor;
}

template <typename Content>
std::string message_of(uint32_t tag, Content content) {
  std::string message;
  wire::append(message, tag, content);
  return message;
}

}  // namespace

Attribute Attribute::owning(std::string bytes) {
  auto owned = std::make_shared<const std::string>(std::move(bytes));
  Attribute attribute(*owned);
  attribute.owned_ = std::move(owned);
  return attribute;
}

Attribute Attribute::of_integer(int64_t value) { return owning(message_of(kInteger, value)); }

Attribute Attribute::of_integers(const Dims& values) {
  std::string list;
  for (const int64_t value : values) wire::append(list, kInteger, value);
  return owning(message_of(kList, std::string_view(list)));
}

Attribute Attribute::of_flag(bool value) { return owning(message_of(kFlag, value ? 1 : 0)); }

Attribute Attribute::of_string(std::string_view value) { return owning(message_of(kString, value)); }

Attribute Attribute::of_type(DataType type) { return owning(message_of(kType, static_cast<int64_t>(type))); }

Attribute Attribute::of_types(const std::vector<DType>& dtypes) {
  std::string list;
  for (const DType dtype : dtypes) wire::append(list, kType, static_cast<int64_t>(to_data_type(dtype)));
  return owning(message_of(kList, std::string_view(list)));
}

Attribute Attribute::of_tensor(const Tensor& tensor) {
  std::string shape;
  for (const int64_t size : tensor.shape()) wire::append(shape, kAxis, message_of(kAxisSize, size));
  std::string message = message_of(kTensorType, static_cast<int64_t>(to_data_type(tensor.dtype())));
  wire::append(message, kTensorShape, shape);
  wire::append(message, kContent, std::string_view(tensor.data<char>(), tensor.bytes()));
  return owning(message_of(kTensor, std::string_view(message)));
}

Attribute Attribute::of_scalar_shape() { return owning(message_of(kShape, std::string_view())); }

int64_t Attribute::integer() const { return static_cast<int64_t>(wire::last(bytes_, kInteger).number); }

bool Attribute::flag() const { return wire::last(bytes_, kFlag).number != 0; }

float Attribute::real() const {
  return std::bit_cast<float>(static_cast<uint32_t>(wire::last(bytes_, kReal).number));
}

std::string_view Attribute::string() const { return wire::last(bytes_, kString).content; }

DataType Attribute::type() const { return static_cast<DataType>(wire::last(bytes_, kType).number); }

Dims Attribute::integers() const {
  const std::vector<int64_t> values = wire::integers(wire::last(bytes_, kList).content, kInteger);
  return {values.begin(), values.end()};
}

std::vector<std::string_view> Attribute::strings() const {
  return wire::strings(wire::last(bytes_, kList).content, kString);
}

std::vector<DataType> Attribute::types() const {
  std::vector<DataType> types;
  for (const int64_t number : wire::integers(wire::last(bytes_, kList).content, kType)) {
    types.push_back(static_cast<DataType>(number));
  }
  return types;
}

std::optional<Shape> Attribute::shape() const {
  const wire::Field list = wire::last(bytes_, kList);
  const std::vector<std::string_view> shapes = wire::strings(list.delimited ? list.content : bytes_, kShape);
  return shapes.empty() ? std::nullopt : read_shape(shapes[0]);
}

Shape Attribute::tensor_shape() const {
  const std::optional<Shape> shape =
      read_shape(wire::last(wire::last(bytes_, kTensor).content, kTensorShape).content);
  if (!shape) fail(ErrorCode::kInvalidArgument, "a constant has no shape");
  return *shape;
}

Tensor Attribute::tensor() const {
  const std::string_view message = wire::last(bytes_, kTensor).content;
  const DType dtype = to_dtype(static_cast<DataType>(wire::last(message, kTensorType).number));
  const Shape shape = tensor_shape();
  if (const std::string_view content = wire::last(message, kContent).content; !content.empty())
    return copy_content(content, dtype, shape);
  switch (dtype) {
    case DType::kInt32: return spread<int32_t>(wire::integers(message, kInt32s), shape);
    case DType::kInt64: return spread<int64_t>(wire::integers(message, kInt64s), shape);
    case DType::kBool: return spread<bool>(wire::integers(message, kBools), shape);
    case DType::kUint64: return spread<uint64_t>(wire::integers(message, kUint64s), shape);
    default: return spread<float>(wire::floats(message, kFloats), shape);
  }
}

}  // namespace wootz::tensorflow

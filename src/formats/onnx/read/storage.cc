#include "formats/onnx/read/storage.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/free_memory.h"
#include "base/half.h"
#include "formats/message.h"

namespace wootz::formats::onnx::reading {
namespace {

namespace fs = std::filesystem;

struct Format {
  DataType type;
  DType dtype;
  int64_t bytes;  // Of an element of raw data.
  int field;      // Where the elements are otherwise.
};

constexpr Format kFormats[] = {
    {DataType::kFloat, DType::kFloat32, 4, TensorProto::kFloatData},
    {DataType::kFloat16, DType::kFloat32, 2, TensorProto::kInt32Data},
    {DataType::kBfloat16, DType::kFloat32, 2, TensorProto::kInt32Data},
    {DataType::kDouble, DType::kFloat32, 8, TensorProto::kDoubleData},
    {DataType::kBool, DType::kBool, 1, TensorProto::kInt32Data},
    {DataType::kInt8, DType::kInt32, 1, TensorProto::kInt32Data},
    {DataType::kUint8, DType::kInt32, 1, TensorProto::kInt32Data},
    {DataType::kInt16, DType::kInt32, 2, TensorProto::kInt32Data},
    {DataType::kUint16, DType::kInt32, 2, TensorProto::kInt32Data},
    {DataType::kInt32, DType::kInt32, 4, TensorProto::kInt32Data},
    {DataType::kUint32, DType::kInt64, 4, TensorProto::kUint64Data},
    {DataType::kInt64, DType::kInt64, 8, TensorProto::kInt64Data},
};

const Format* find_format(DataType type) {
  const Format* found = std::ranges::find(kFormats, type, &Format::type);
  return found != std::end(kFormats) ? found : nullptr;
}

int64_t raw_bytes(const StoredTensor& tensor) {
  return tensor.shape.count() * find_format(tensor.type)->bytes;
}

// Sets an element from the bits that a file has for it.
void put(const Tensor& tensor, int64_t at, DataType type, uint64_t bits) {
  switch (type) {
    case DataType::kFloat16: tensor.data<float>()[at] = from_half(static_cast<uint16_t>(bits)); break;
    case DataType::kBfloat16: tensor.data<uint32_t>()[at] = static_cast<uint32_t>(bits << 16); break;
    case DataType::kDouble: tensor.data<float>()[at] = static_cast<float>(std::bit_cast<double>(bits)); break;
    case DataType::kBool: tensor.data<bool>()[at] = bits != 0; break;
    case DataType::kInt8: tensor.data<int32_t>()[at] = static_cast<int32_t>(bits << 24) >> 24; break;
    case DataType::kInt16: tensor.data<int32_t>()[at] = static_cast<int16_t>(bits); break;
    case DataType::kUint32:
    case DataType::kInt64: tensor.data<uint64_t>()[at] = bits; break;
    default: tensor.data<uint32_t>()[at] = static_cast<uint32_t>(bits);
  }
}

void read_raw(Source& source, int64_t offset, const Format& format, const Tensor& tensor) {
  if (format.bytes == size_of(format.dtype) && format.dtype != DType::kBool)
    return source.read({offset, tensor.bytes()}, tensor.data());
  for (int64_t at = 0; at < tensor.count(); ++at) {
    uint64_t bits = 0;
    source.read({offset + at * format.bytes, format.bytes}, &bits);
    put(tensor, at, format.type, bits);
  }
}

void read_listed(Source& source, const StoredTensor& stored, const Format& format, const Tensor& tensor) {
  const Coding coding = format.field == TensorProto::kFloatData    ? Coding::kFixed32
                        : format.field == TensorProto::kDoubleData ? Coding::kFixed64
                                                                   : Coding::kVarint;
  int64_t count = 0;
  for (Fields fields(source, stored.message); fields.next();) {
    if (fields.number() != format.field) continue;
    fields.for_each_number(coding, [&](uint64_t bits) {
      if (count < tensor.count()) put(tensor, count, format.type, bits);
      ++count;
    });
  }
  require(count == tensor.count(), "the tensor ", excerpt(stored.name), " has ", count,
          " elements, but its shape is ", stored.shape);
}

std::optional<int64_t> find_number(const Texts& place, const std::string& key) {
  const auto found = place.find(key);
  if (found == place.end()) return std::nullopt;
  const std::string& digits = found->second;
  int64_t number = -1;
  const auto outcome = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  require(outcome.ptr == digits.data() + digits.size() && number >= 0, "its external data has the ", key, ' ',
          excerpt(digits));
  return number;
}

}  // namespace

std::optional<DType> find_dtype(DataType type) {
  const Format* format = find_format(type);
  return format != nullptr ? std::optional(format->dtype) : std::nullopt;
}

bool is_foreign(DataType type) {
  using enum DataType;
  return type != kUndefined && type != kFloat && type != kFloat16 && type != kInt32 && type != kInt64 &&
         type != kBool;
}

std::string name_of(DataType type) {
  static constexpr const char* kNames[] = {
      "undefined",      "float32",    "uint8",          "int8",       "uint16",   "int16",
      "int32",          "int64",      "string",         "bool",       "float16",  "float64",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16", "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",     "float4e2m1"};
  const auto number = static_cast<size_t>(type);
  return number < std::size(kNames) ? kNames[number] : text("type ", number);
}

Storage::Storage(Source& source, const std::string& path)
    : source_(source), folder_(fs::path(path).parent_path() / ".") {}

void Storage::check(const StoredTensor& tensor) const {
  try {
    require(tensor.shape.rank() <= kHighestRank, "it has more than ", kHighestRank, " axes");
    const int64_t bytes = raw_bytes(tensor);
    if (tensor.external) {
      locate_external(tensor);
    } else if (tensor.raw) {
      require(tensor.raw->length == bytes, "it has ", tensor.raw->length, " bytes of data, but ",
              name_of(tensor.type), ' ', tensor.shape, " takes ", bytes);
    } else {
      require(tensor.shape.count() <= tensor.message.length, "it has too little data for ", tensor.shape);
    }
  } catch (const Error& error) {
    // A count past the engine's limit is this file's fault, not the memory's.
    const ErrorCode code = error.code() == ErrorCode::kIo ? ErrorCode::kIo : ErrorCode::kInvalidArgument;
    throw Error(code, text("the tensor ", excerpt(tensor.name), ": ", error.what()), error.system_code());
  }
}

Tensor Storage::load(const StoredTensor& stored) const {
  const Format& format = *find_format(stored.type);
  require_free_memory(stored.shape.count() * size_of(format.dtype));
  Tensor tensor(format.dtype, stored.shape);
  if (stored.external) {
    const Place place = locate_external(stored);
    Source other(place.file);
    require(place.offset + raw_bytes(stored) <= other.whole().end(), "its external data has changed");
    read_raw(other, place.offset, format, tensor);
  } else if (stored.raw) {
    read_raw(source_, stored.raw->offset, format, tensor);
  } else {
    read_listed(source_, stored, format, tensor);
  }
  return tensor;
}

Storage::Place Storage::locate_external(const StoredTensor& tensor) const {
  const Texts& entries = tensor.external.value();
  const std::string location = entries.contains("location") ? entries.at("location") : "";
  const fs::path relative = location;
  const auto require_inside = [&](bool is_inside) {
    require(is_inside, "its external data ", excerpt(location), " is not a file inside the model's folder");
  };
  require_inside(!location.empty() && location.find('\0') == std::string::npos && relative.is_relative() &&
                 std::find(relative.begin(), relative.end(), "..") == relative.end());
  std::error_code failure;
  const fs::path folder = fs::canonical(folder_, failure);
  const fs::path file = failure ? folder : fs::canonical(folder / relative, failure);
  if (failure) {
    throw Error(ErrorCode::kIo,
                text("cannot read its external data ", excerpt(location),
                     ", which must lie beside the model: ", failure.message()),
                failure.value());
  }
  require_inside(std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
                     folder.end() &&
                 fs::is_regular_file(file, failure));

  const int64_t size = InputFile(file).size();
  const int64_t offset = find_number(entries, "offset").value_or(0);
  const int64_t bytes = raw_bytes(tensor);
  const int64_t length = find_number(entries, "length").value_or(bytes);
  require(length == bytes, "its external data has the length ", length, ", but ", name_of(tensor.type), ' ',
          tensor.shape, " takes ", bytes);
  require(offset <= size - bytes, "its external data ", excerpt(location), " is truncated: it has ", size,
          " bytes, but ", bytes, " are needed from byte ", offset);
  return {file, offset};
}

}  // namespace wootz::formats::onnx::reading

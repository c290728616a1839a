#pragma once

#include <cstdint>

// The numbers of the fields and enumerators of onnx.proto that Wootz reads or writes. Its integers are plain
// varints, not the zigzag ones of .wootz files.
namespace wootz::formats::onnx {

struct ModelProto {
  enum : uint8_t {
    kIrVersion = 1,
    kProducerName = 2,
    kProducerVersion = 3,
    kGraph = 7,
    kOpsetImport = 8,
    kMetadataProps = 14,
    kFunctions = 25,
  };
};

struct OperatorSetIdProto {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
};

struct StringStringEntryProto {
  enum : uint8_t { kKey = 1, kValue = 2 };
};

struct GraphProto {
  enum : uint8_t {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kInput = 11,
    kOutput = 12,
    kValueInfo = 13,
    kSparseInitializer = 15,
  };
};

struct FunctionProto {
  enum : uint8_t {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpsetImport = 9,
    kDomain = 10,
    kAttributeProto = 11,
    kOverload = 13,
  };
};

struct NodeProto {
  enum : uint8_t {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8,
  };
};

struct AttributeProto {
  enum : uint8_t {
    kName = 1,
    kFloat = 2,
    kInt = 3,
    kString = 4,
    kTensor = 5,
    kGraph = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kType = 20,
    kRefAttrName = 21,
  };

  // What kType holds.
  enum class Type : uint8_t {
    kUndefined = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
  };
};

struct ValueInfoProto {
  enum : uint8_t { kName = 1, kType = 2 };
};

struct TypeProto {
  enum : uint8_t { kTensorType = 1, kSequenceType = 4 };

  struct Tensor {
    enum : uint8_t { kElemType = 1, kShape = 2 };
  };

  struct Sequence {
    enum : uint8_t { kElemType = 1 };
  };
};

struct TensorShapeProto {
  enum : uint8_t { kDim = 1 };

  struct Dimension {
    enum : uint8_t { kDimValue = 1, kDimParam = 2 };
  };
};

struct TensorProto {
  enum : uint8_t {
    kDims = 1,
    kDataType = 2,
    kSegment = 3,
    kFloatData = 4,
    kInt32Data = 5,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
  };

  // What kDataLocation holds if the data is in another file.
  static constexpr int64_t kExternal = 1;
};

// TensorProto.DataType.
enum class DataType : uint8_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

}  // namespace wootz::formats::onnx

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "formats/onnx/read/wire.h"
#include "formats/onnx/schema.h"

// All that an ONNX file says but the elements of its tensors, as plain data.
namespace wootz::formats::onnx::reading {

inline constexpr int64_t kFirstOpset = 7, kLastOpset = 29;
inline constexpr int64_t kMostParts = 1 << 20;  // Nodes, attributes, tensors and the like, all together.
inline constexpr int kDeepestNesting = 16;      // Of subgraphs and calls of functions.
inline constexpr int64_t kHighestRank = 32;

using Texts = std::map<std::string, std::string>;

struct StoredTensor {
  std::string name;
  DataType type = DataType::kUndefined;
  Shape shape;
  Span message;
  std::optional<Span> raw;
  std::optional<Texts> external;  // Where it is, if not in this file.
};

struct ValueInfo {
  std::string name;
  DataType type = DataType::kUndefined;  // Undefined unless it is a tensor.
  std::optional<Shape> shape;            // With nn::kAny for a size that is named or missing.
};

struct Graph;

// A single number or text is a list of one.
struct Attribute {
  std::string name;
  AttributeProto::Type type{};
  std::string reference;  // In a function: the caller's attribute that this one stands for.
  Dims integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  std::shared_ptr<StoredTensor> tensor;
  std::shared_ptr<Graph> graph;
};

struct Node {
  std::string name;
  std::string op;                            // Led by its domain, unless that is ONNX's own.
  std::vector<std::string> inputs, outputs;  // One that is left out is empty.
  std::vector<Attribute> attributes;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs, outputs, values;
  bool has_sparse_initializers = false;
};

struct LocalFunction {
  Graph body;
  std::vector<Attribute> defaults;
  std::optional<int64_t> opset;
};

struct Description {
  Graph graph;
  std::optional<int64_t> opset;                    // Of ONNX's own domain.
  std::map<std::string, LocalFunction> functions;  // By the `op` of their callers.
  Texts metadata;
};

Description describe(Source& source);

}  // namespace wootz::formats::onnx::reading

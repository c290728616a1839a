#include "formats/onnx/read/description.h"

#include <bit>

#include "base/error.h"
#include "formats/message.h"
#include "nn/snapshot.h"

namespace wootz::formats::onnx::reading {
namespace {

// Core ML's models keep their layers in a field of this number or a higher one, and ONNX's have none.
constexpr int kFirstCoreMlField = 200;

// The name of an op, or of the function that serves it.
struct OpName {
  std::string full() const {
    return (is_onnx(domain) ? "" : domain + '.') + name + (overload.empty() ? "" : ':' + overload);
  }
  static bool is_onnx(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

  std::string domain, name, overload;
};

class Parser {
 public:
  Description model(Fields fields) {
    Description model;
    bool has_graph = false;
    while (fields.next()) {
      require(has_graph || fields.number() < kFirstCoreMlField,
              "it looks like a Core ML model, which `wootz convert` and Python's wootz.load read");
      has_graph = has_graph || fields.number() == ModelProto::kGraph;
      switch (fields.number()) {
        case ModelProto::kGraph: model.graph = graph(fields.message(), 0); break;
        case ModelProto::kOpsetImport: read_opset(fields.message(), model.opset); break;
        case ModelProto::kMetadataProps: read_entry(fields.message(), model.metadata); break;
        case ModelProto::kFunctions: read_function(fields.message(), model); break;
        default: break;
      }
    }
    require(has_graph, "it has no graph: it is truncated, or a protocol buffer of another kind");
    return model;
  }

 private:
  // Few bytes must not claim much memory.
  void count_part() {
    require(++parts_ <= kMostParts, "it has more than ", kMostParts, " nodes, attributes and values");
  }

  template <typename T>
  void append(std::vector<T>& list, T item) {
    constexpr int64_t kMostItems = 8 * kMostParts;
    require(++items_ <= kMostItems, "it has more than ", kMostItems, " names and numbers in lists");
    list.push_back(std::move(item));
  }

  void append_integers(const Fields& fields, Dims& list) {
    fields.for_each_number(Coding::kVarint, [&](uint64_t bits) { append(list, static_cast<int64_t>(bits)); });
  }

  template <typename Enumeration>
  static Enumeration enumerator(const Fields& fields) {
    require(0 <= fields.integer() && fields.integer() <= UINT8_MAX, "there is no type ", fields.integer());
    return static_cast<Enumeration>(fields.integer());
  }

  static void read_opset(Fields fields, std::optional<int64_t>& opset) {
    std::string domain;
    int64_t version = 0;
    while (fields.next()) {
      if (fields.number() == OperatorSetIdProto::kDomain) domain = fields.string();
      if (fields.number() == OperatorSetIdProto::kVersion) version = fields.integer();
    }
    if (OpName::is_onnx(domain)) opset = version;
  }

  void read_entry(Fields fields, Texts& texts) {
    count_part();
    std::string key, value;
    while (fields.next()) {
      if (fields.number() == StringStringEntryProto::kKey) key = fields.string();
      if (fields.number() == StringStringEntryProto::kValue) value = fields.string();
    }
    texts[key] = std::move(value);
  }

  void read_function(Fields fields, Description& model) {
    LocalFunction function;
    OpName op;
    while (fields.next()) {
      count_part();
      switch (fields.number()) {
        case FunctionProto::kName: op.name = fields.string(); break;
        case FunctionProto::kDomain: op.domain = fields.string(); break;
        case FunctionProto::kOverload: op.overload = fields.string(); break;
        case FunctionProto::kInput: function.body.inputs.push_back({fields.string()}); break;
        case FunctionProto::kOutput: function.body.outputs.push_back({fields.string()}); break;
        case FunctionProto::kNode: function.body.nodes.push_back(node(fields.message(), 0)); break;
        case FunctionProto::kAttributeProto:
          function.defaults.push_back(attribute(fields.message(), 0));
          break;
        case FunctionProto::kOpsetImport: read_opset(fields.message(), function.opset); break;
        default: break;
      }
    }
    model.functions[op.full()] = std::move(function);
  }

  Graph graph(Fields fields, int depth) {
    require(depth <= kDeepestNesting, "its graphs nest more than ", kDeepestNesting, " deep");
    Graph graph;
    while (fields.next()) {
      count_part();
      switch (fields.number()) {
        case GraphProto::kNode: graph.nodes.push_back(node(fields.message(), depth)); break;
        case GraphProto::kInitializer: graph.initializers.push_back(tensor(fields)); break;
        case GraphProto::kInput: graph.inputs.push_back(value_info(fields.message())); break;
        case GraphProto::kOutput: graph.outputs.push_back(value_info(fields.message())); break;
        case GraphProto::kValueInfo: graph.values.push_back(value_info(fields.message())); break;
        case GraphProto::kSparseInitializer: graph.has_sparse_initializers = true; break;
        default: break;
      }
    }
    return graph;
  }

  Node node(Fields fields, int depth) {
    Node node;
    OpName op;
    while (fields.next()) {
      switch (fields.number()) {
        case NodeProto::kName: node.name = fields.string(); break;
        case NodeProto::kOpType: op.name = fields.string(); break;
        case NodeProto::kDomain: op.domain = fields.string(); break;
        case NodeProto::kOverload: op.overload = fields.string(); break;
        case NodeProto::kInput: append(node.inputs, fields.string()); break;
        case NodeProto::kOutput: append(node.outputs, fields.string()); break;
        case NodeProto::kAttribute: node.attributes.push_back(attribute(fields.message(), depth)); break;
        default: break;
      }
    }
    require(!op.name.empty(), "the node ", excerpt(node.name), " has no op");
    node.op = op.full();
    return node;
  }

  Attribute attribute(Fields fields, int depth) {
    count_part();
    Attribute found;
    const auto append_real = [&](uint64_t bits) {
      append(found.reals, std::bit_cast<float>(static_cast<uint32_t>(bits)));
    };
    while (fields.next()) {
      switch (fields.number()) {
        case AttributeProto::kName: found.name = fields.string(); break;
        case AttributeProto::kType: found.type = enumerator<AttributeProto::Type>(fields); break;
        case AttributeProto::kRefAttrName: found.reference = fields.string(); break;
        case AttributeProto::kInt:
        case AttributeProto::kInts: append_integers(fields, found.integers); break;
        case AttributeProto::kFloat:
        case AttributeProto::kFloats: fields.for_each_number(Coding::kFixed32, append_real); break;
        case AttributeProto::kString:
        case AttributeProto::kStrings: append(found.texts, fields.string()); break;
        case AttributeProto::kTensor: found.tensor = std::make_shared<StoredTensor>(tensor(fields)); break;
        case AttributeProto::kGraph:
          found.graph = std::make_shared<Graph>(graph(fields.message(), depth + 1));
          break;
        default: break;
      }
    }
    require(!found.name.empty(), "an attribute has no name");
    return found;
  }

  StoredTensor tensor(const Fields& field) {
    StoredTensor tensor{.message = field.span()};
    Texts place;
    bool is_external = false;
    for (Fields fields = field.message(); fields.next();) {
      switch (fields.number()) {
        case TensorProto::kName: tensor.name = fields.string(); break;
        case TensorProto::kDataType: tensor.type = enumerator<DataType>(fields); break;
        case TensorProto::kDims: append_integers(fields, tensor.shape); break;
        case TensorProto::kRawData: tensor.raw = fields.span(); break;
        case TensorProto::kExternalData: read_entry(fields.message(), place); break;
        case TensorProto::kDataLocation: is_external = fields.integer() == TensorProto::kExternal; break;
        default: break;
      }
    }
    if (is_external) tensor.external = std::move(place);
    return tensor;
  }

  static ValueInfo value_info(Fields fields) {
    ValueInfo info;
    while (fields.next()) {
      if (fields.number() == ValueInfoProto::kName) info.name = fields.string();
      if (fields.number() != ValueInfoProto::kType) continue;
      for (Fields type = fields.message(); type.next();) {
        if (type.number() == TypeProto::kTensorType) read_tensor_type(type.message(), info);
      }
    }
    return info;
  }

  static void read_tensor_type(Fields fields, ValueInfo& info) {
    while (fields.next()) {
      if (fields.number() == TypeProto::Tensor::kElemType) info.type = enumerator<DataType>(fields);
      if (fields.number() == TypeProto::Tensor::kShape) info.shape = shape(fields.message());
    }
  }

  static Shape shape(Fields fields) {
    Shape shape;
    while (fields.next()) {
      if (fields.number() != TensorShapeProto::kDim) continue;
      require(shape.rank() < kHighestRank, "a value has more than ", kHighestRank, " axes");
      shape.push_back(nn::kAny);
      for (Fields size = fields.message(); size.next();) {
        // Some exporters write -1 for a size that is not fixed.
        if (size.number() == TensorShapeProto::Dimension::kDimValue)
          shape.back() = std::max(size.integer(), nn::kAny);
      }
      require(shape.back() <= kMaxCount, "a value has the size ", shape.back(), ", but the limit is 2^46");
    }
    return shape;
  }

  int64_t parts_ = 0, items_ = 0;
};

}  // namespace

Description describe(Source& source) { return Parser().model({source, source.whole()}); }

}  // namespace wootz::formats::onnx::reading

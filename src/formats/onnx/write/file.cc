// The bytes of the file.

#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <set>

#include "base/half.h"
#include "formats/files.h"
#include "formats/onnx/write/finishing.h"
#include "formats/onnx/write/model.h"
#include "formats/onnx/write/rules.h"
#include "formats/onnx_file.h"

namespace wootz::formats {
namespace onnx::writing {
namespace {

using protozero::pbf_writer;

// ONNX 1.13's. It is the first with the bitwise ops.
constexpr int64_t kOpset = 18;
constexpr int64_t kIrVersion = 8;

// The most that protocol buffers' readers take.
constexpr int64_t kMaxFileBytes = INT32_MAX;

// What leads a field of so many bytes. Weights follow it straight from where they are.
std::string field_header(int field, int64_t bytes) {
  std::string header;
  protozero::add_varint_to_buffer(&header,
                                  field << 3 | static_cast<int>(protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&header, bytes);
  return header;
}

int32_t type_of(const Slot& slot) {
  return static_cast<int32_t>(slot.is_half ? DataType::kFloat16 : data_type(slot.dtype));
}

int64_t bytes_of(const Slot& slot) { return slot.constant->bytes() / (slot.is_half ? 2 : 1); }

// All of an initializer but its elements.
std::string initializer_header(const Slot& slot) {
  std::string tensor;
  pbf_writer writer(tensor);
  for (const int64_t size : slot.constant->shape()) writer.add_int64(TensorProto::kDims, size);
  writer.add_int32(TensorProto::kDataType, type_of(slot));
  writer.add_string(TensorProto::kName, slot.name);
  tensor += field_header(TensorProto::kRawData, bytes_of(slot));
  return field_header(GraphProto::kInitializer, std::ssize(tensor) + bytes_of(slot)) + tensor;
}

void write_elements(AtomicFile& file, const Slot& slot) {
  const Tensor& tensor = *slot.constant;
  const auto bytes = static_cast<size_t>(bytes_of(slot));
  if (bytes == 0) return;
  if (!slot.is_half) return file.write({tensor.data<char>(), bytes});
  std::vector<uint16_t> halves(tensor.count());
  std::ranges::transform(tensor.values<float>(), halves.begin(), to_half);
  file.write({reinterpret_cast<const char*>(halves.data()), bytes});
}

// Encodes a body, without the initializers.
class Encoder {
 public:
  explicit Encoder(const Graph& graph) : graph_(graph) {}

  std::string body(int id) {
    const Body& body = graph_.bodies[id];
    std::string bytes;
    pbf_writer writer(bytes);
    for (const int number : body.nodes) writer.add_message(GraphProto::kNode, node(graph_.nodes[number]));
    writer.add_string(GraphProto::kName, id == Graph::kMain ? "model" : text("body_", id));
    for (const int slot : body.inputs) writer.add_message(GraphProto::kInput, port(slot, id == Graph::kMain));
    for (const int slot : body.outputs)
      writer.add_message(GraphProto::kOutput, port(slot, id == Graph::kMain));
    return bytes;
  }

 private:
  // Two open sizes share a name only if they are sure to be equal, since runtimes plan their memory by that.
  std::string port(int id, bool names_sizes) {
    using Dimension = TensorShapeProto::Dimension;
    const Slot& slot = graph_.slots[id];
    std::string shape, tensor, type, bytes;
    for (size_t axis = 0; axis < slot.shape.size(); ++axis) {
      const Size size = slot.shape[axis];
      std::string dimension;
      if (size.is_fixed()) {
        pbf_writer(dimension).add_int64(Dimension::kDimValue, size.number);
      } else if (names_sizes) {
        const std::string name = symbols_.empty() && axis == 0 ? "batch" : text(slot.name, "_axis_", axis);
        pbf_writer(dimension).add_string(Dimension::kDimParam,
                                         symbols_.emplace(size.number, name).first->second);
      }
      pbf_writer(shape).add_message(TensorShapeProto::kDim, dimension);
    }
    pbf_writer(tensor).add_int32(TypeProto::Tensor::kElemType, type_of(slot));
    pbf_writer(tensor).add_message(TypeProto::Tensor::kShape, shape);
    pbf_writer(type).add_message(TypeProto::kTensorType, tensor);
    pbf_writer(bytes).add_string(ValueInfoProto::kName, slot.name);
    pbf_writer(bytes).add_message(ValueInfoProto::kType, type);
    return bytes;
  }

  std::string node(const Node& node) {
    std::string bytes;
    pbf_writer writer(bytes);
    for (const int slot : node.inputs)
      writer.add_string(NodeProto::kInput, slot == kAbsent ? "" : graph_.slots[slot].name);
    for (const int slot : node.outputs) writer.add_string(NodeProto::kOutput, graph_.slots[slot].name);
    writer.add_string(NodeProto::kName, node.layer);
    writer.add_string(NodeProto::kOpType, node.op);
    for (const Attribute& one : node.attributes) writer.add_message(NodeProto::kAttribute, attribute(one));
    return bytes;
  }

  std::string attribute(const Attribute& attribute) {
    using Type = AttributeProto::Type;
    std::string bytes;
    pbf_writer writer(bytes);
    writer.add_string(AttributeProto::kName, attribute.name);
    Type type = Type::kGraph;
    if (const auto* number = std::get_if<int64_t>(&attribute.value)) {
      writer.add_int64(AttributeProto::kInt, *number);
      type = Type::kInt;
    } else if (const auto* word = std::get_if<std::string>(&attribute.value)) {
      writer.add_string(AttributeProto::kString, *word);
      type = Type::kString;
    } else if (const auto* numbers = std::get_if<Dims>(&attribute.value)) {
      for (const int64_t entry : *numbers) writer.add_int64(AttributeProto::kInts, entry);
      type = Type::kInts;
    } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute.value)) {
      for (const float entry : *reals) writer.add_float(AttributeProto::kFloats, entry);
      type = Type::kFloats;
    } else if (const auto* words = std::get_if<std::vector<std::string>>(&attribute.value)) {
      for (const std::string& entry : *words) writer.add_string(AttributeProto::kStrings, entry);
      type = Type::kStrings;
    } else {
      writer.add_message(AttributeProto::kGraph, body(std::get<Subgraph>(attribute.value).body));
    }
    writer.add_enum(AttributeProto::kType, static_cast<int32_t>(type));
    return bytes;
  }

  const Graph& graph_;
  std::map<int64_t, std::string> symbols_;
};

// All of the model but its graph.
std::string model_header(const nn::Snapshot& snapshot) {
  std::string bytes;
  pbf_writer writer(bytes);
  writer.add_int64(ModelProto::kIrVersion, kIrVersion);
  writer.add_string(ModelProto::kProducerName, "wootz");
  pbf_writer(writer, ModelProto::kOpsetImport).add_int64(OperatorSetIdProto::kVersion, kOpset);
  for (const auto& [key, value] : snapshot.metadata) {
    pbf_writer entry(writer, ModelProto::kMetadataProps);
    entry.add_string(StringStringEntryProto::kKey, key);
    entry.add_string(StringStringEntryProto::kValue, value);
  }
  return bytes;
}

void write(const nn::Snapshot& snapshot, const std::string& path) {
  Graph graph = graph_of(snapshot);
  std::set<int> constants;
  for_each_node(graph, [&](Node& node) {
    for (const int slot : node.inputs) {
      if (slot != kAbsent && graph.slots[slot].constant) constants.insert(slot);
    }
  });
  const std::string body = Encoder(graph).body(Graph::kMain);
  int64_t bytes = std::ssize(body);
  for (const int id : constants)
    bytes += std::ssize(initializer_header(graph.slots[id])) + bytes_of(graph.slots[id]);
  const std::string header = model_header(snapshot) + field_header(ModelProto::kGraph, bytes);
  if (bytes + std::ssize(header) > kMaxFileBytes) {
    refuse("this model takes ", bytes + std::ssize(header), " bytes as ONNX, but such a file holds at most ",
           kMaxFileBytes, " (2 GB). Save it in half precision, or as .wootz");
  }
  AtomicFile file(path);
  file.write(header);
  file.write(body);
  for (const int id : constants) {
    file.write(initializer_header(graph.slots[id]));
    write_elements(file, graph.slots[id]);
  }
  file.commit();
}

}  // namespace
}  // namespace onnx::writing

void write_onnx(const nn::Snapshot& snapshot, const std::string& path) {
  onnx::writing::write(snapshot, path);
}

}  // namespace wootz::formats

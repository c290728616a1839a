#include "tensorflow/notation.h"

#include <protozero/pbf_writer.hpp>
#include <sstream>

#include "base/error.h"
#include "tensorflow/wire.h"

namespace wootz::tensorflow::notation {
namespace {

// TensorFlow's numbers for the fields of an AttrValue, a TensorShapeProto and a TensorProto.
enum ValueTag : uint32_t { kList = 1, kString, kInteger, kReal, kFlag, kType, kShape, kTensor };
enum ShapeTag : uint32_t { kAxisSize = 1, kAxis };
enum TensorTag : uint32_t {
  kTensorType = 1,
  kTensorShape,
  kFloats = 5,
  kInt32s = 7,
  kTexts,
  kInt64s = 10,
  kBools
};

constexpr auto kStringType = static_cast<DataType>(7);

template <typename Content>
std::string field(uint32_t tag, const Content& content) {
  std::string bytes;
  if constexpr (std::is_same_v<Content, float>) {
    protozero::pbf_writer(bytes).add_float(tag, content);
  } else {
    wire::append(bytes, tag, content);
  }
  return bytes;
}

std::vector<std::string> split(std::string_view whole, char separator) {
  std::istringstream stream{std::string(whole)};
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string_view inside(std::string_view bracketed) { return bracketed.substr(1, bracketed.size() - 2); }

bool is_flag(std::string_view word) { return word == "true" || word == "false"; }

bool is_literal(std::string_view word) { return is_flag(word) || word.find_first_of("-0123456789[\"") == 0; }

Shape read_shape(std::string_view spelling) {
  Shape shape;
  for (const std::string& size : split(inside(spelling), ',')) shape.push_back(std::stoll(size));
  return shape;
}

std::string shape_message(const Shape& shape) {
  std::string message;
  for (const int64_t size : shape) message += field(kAxis, field(kAxisSize, size));
  return message;
}

std::string tensor_attribute(DataType type, const Shape& shape, const std::string& elements) {
  return field(kTensor, field(kTensorType, static_cast<int64_t>(type)) +
                            field(kTensorShape, shape_message(shape)) + elements);
}

std::string element(DataType type, int64_t number) {
  if (type == DataType::kFloat) return field(kFloats, static_cast<float>(number));
  return field(type == DataType::kInt32 ? kInt32s : type == DataType::kBool ? kBools : kInt64s, number);
}

DataType literal_type(std::string_view spelling) {
  const auto has = [&](const char* part) { return spelling.find(part) != std::string_view::npos; };
  if (has("\"")) return kStringType;
  if (has("true") || has("false")) return DataType::kBool;
  if (has(".")) return DataType::kFloat;
  return has("L") ? DataType::kInt64 : DataType::kInt32;
}

std::string literal(std::string_view spelling) {
  const DataType type = literal_type(spelling);
  const std::string_view numbers = spelling.substr(0, spelling.find('<'));
  const bool is_list = numbers.starts_with('[');
  const std::vector<std::string> words = split(is_list ? inside(numbers) : numbers, ',');
  std::string elements;
  for (const std::string& word : words) {
    if (type == kStringType) {
      elements += field(kTexts, inside(word));
    } else if (type == DataType::kFloat) {
      elements += field(kFloats, std::stof(word));
    } else {
      elements += element(type, is_flag(word) ? int64_t{word == "true"} : std::stoll(word));
    }
  }
  if (numbers != spelling)
    return tensor_attribute(type, read_shape(spelling.substr(numbers.size())), elements);
  return tensor_attribute(type, is_list ? Shape{std::ssize(words)} : Shape{}, elements);
}

class GraphReader {
 public:
  void read(const std::vector<std::string>& words) {
    require(words.size() >= 3 && words[1] == "=", "the line of '", words.at(0), "' names no op");
    NodeDef node = {.name = words[0], .op = words[2], .device = std::string(kCpu)};
    for (const std::string& word : words) {
      if (word.starts_with('^')) node.controls.push_back(word.substr(1));
    }
    for (size_t i = 3; i < words.size(); ++i) read_word(words[i], node);
    for (const char* name : {"T", "dtype"})
      node.attributes.emplace(name, Attribute::of_type(DataType::kFloat));
    if (node.is_any({"_Arg", "_Retval"}))
      node.attributes.emplace("index", Attribute::of_integer(counts_[node.op]++));
    graph_.nodes.push_back(std::move(node));
  }

  std::string bytes() const { return graph_.serialize(); }

 private:
  void read_word(std::string_view word, NodeDef& node) {
    if (word.starts_with("value=")) {
      set_value(node, word.substr(word.find('=') + 1));
    } else if (const size_t sign = word.find('='); sign != std::string_view::npos) {
      node.attributes.emplace(word.substr(0, sign), strings_.keep(attribute(word.substr(sign + 1))));
    } else if (is_literal(word)) {
      node.inputs.push_back({text(node.name, "/constant_", node.inputs.size())});
      graph_.nodes.push_back({node.inputs.back().node, "Const", node.device, {}, node.controls});
      set_value(graph_.nodes.back(), word);
    } else if (!word.starts_with('^')) {
      const std::vector<std::string> parts = split(word, ':');
      node.inputs.push_back({parts[0], parts.size() > 1 ? std::stoi(parts[1]) : 0});
    }
  }

  void set_value(NodeDef& node, std::string_view spelling) {
    node.attributes.emplace("dtype", Attribute::of_type(literal_type(spelling)));
    node.attributes.emplace("value", strings_.keep(literal(spelling)));
  }

  Strings strings_;
  GraphDef graph_;
  std::map<std::string, int64_t> counts_;
};

}  // namespace

std::string attribute(std::string_view spelling) {
  if (spelling.starts_with('"')) return field(kString, inside(spelling));
  if (spelling.starts_with('<')) return shape_attribute(read_shape(spelling));
  if (spelling.starts_with('[')) {
    std::string list;
    for (const std::string& word : split(inside(spelling), ',')) list += attribute(word);
    return field(kList, list);
  }
  if (is_flag(spelling)) return field(kFlag, int64_t{spelling == "true"});
  if (is_literal(spelling)) {
    return literal_type(spelling) == DataType::kFloat
               ? field(kReal, std::stof(std::string(spelling)))
               : field(kInteger, int64_t{std::stoll(std::string(spelling))});
  }
  for (int64_t type = 1; type <= static_cast<int64_t>(DataType::kUint64); ++type) {
    if (text(static_cast<DataType>(type)) == spelling) return field(kType, type);
  }
  fail(ErrorCode::kInternal, "'", spelling, "' is no attribute");
}

std::string shape_attribute(const Shape& shape) { return field(kShape, shape_message(shape)); }

std::string constant(DataType type, const Shape& shape, const Dims& numbers) {
  std::string elements;
  for (const int64_t number : numbers) elements += element(type, number);
  return tensor_attribute(type, shape, elements);
}

std::string graph(std::string_view lines) {
  GraphReader reader;
  for (const std::string& line : split(lines, '\n')) {
    const std::vector<std::string> words = split(line.substr(0, line.find('#')), ' ');
    if (!words.empty()) reader.read(words);
  }
  return reader.bytes();
}

}  // namespace wootz::tensorflow::notation

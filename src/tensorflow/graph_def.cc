#include "tensorflow/graph_def.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "tensorflow/wire.h"

namespace wootz::tensorflow {
namespace {

enum GraphTag : uint32_t { kNode = 1 };
enum NodeTag : uint32_t { kName = 1, kOp, kInput, kDevice, kAttribute };
enum EntryTag : uint32_t { kKey = 1, kValue };

// An input is "node", "node:index" or "^node".
void add_input(NodeDef& node, std::string_view input) {
  if (input.starts_with('^')) {
    node.controls.emplace_back(input.substr(1));
    return;
  }
  int index = 0;
  if (const size_t colon = input.rfind(':'); colon != std::string_view::npos) {
    const char* end = input.data() + input.size();
    const auto [stop, error] = std::from_chars(input.data() + colon + 1, end, index);
    require(error == std::errc{} && stop == end && index >= 0, "the input '", input, "' names no output");
    input = input.substr(0, colon);
  }
  node.inputs.push_back({std::string(input), index});
}

void append_node(std::string& bytes, const NodeDef& node) {
  wire::append(bytes, kName, node.name);
  wire::append(bytes, kOp, node.op);
  for (const auto& [source, index] : node.inputs) {
    wire::append(bytes, kInput, index == 0 ? source : source + ':' + std::to_string(index));
  }
  for (const std::string& control : node.controls) wire::append(bytes, kInput, '^' + control);
  if (!node.device.empty()) wire::append(bytes, kDevice, node.device);
  for (const auto& attribute : node.attributes) {
    wire::append_message(bytes, kAttribute, [&] {
      wire::append(bytes, kKey, attribute.first);
      wire::append(bytes, kValue, attribute.second.bytes());
    });
  }
  bytes += node.other_fields;
}

}  // namespace

NodeDef NodeDef::parse(std::string_view bytes) {
  NodeDef node;
  for (const wire::Field& field : wire::fields(bytes)) {
    switch (field.delimited ? field.tag : 0) {
      case kName: node.name = field.content; break;
      case kOp: node.op = field.content; break;
      case kInput: add_input(node, field.content); break;
      case kDevice: node.device = field.content; break;
      case kAttribute:
        node.attributes.insert_or_assign(std::string(wire::last(field.content, kKey).content),
                                         Attribute(wire::last(field.content, kValue).content));
        break;
      default: node.other_fields += field.whole;
    }
  }
  return node;
}

const Attribute* NodeDef::find(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? nullptr : &found->second;
}

const Attribute& NodeDef::at(std::string_view attribute) const {
  const Attribute* found = find(attribute);
  if (found == nullptr) fail(ErrorCode::kInvalidArgument, "the attribute ", attribute, " is missing");
  return *found;
}

Attribute NodeDef::or_zero(std::string_view attribute) const {
  const Attribute* found = find(attribute);
  return found == nullptr ? Attribute(std::string_view()) : *found;
}

bool NodeDef::is_any(std::initializer_list<std::string_view> ops) const {
  return std::ranges::find(ops, op) != ops.end();
}

bool NodeDef::mentions_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return op.find(word) != std::string::npos; });
}

GraphDef GraphDef::parse(std::string_view bytes) {
  GraphDef graph;
  for (const wire::Field& field : wire::fields(bytes)) {
    if (field.tag == kNode && field.delimited) {
      graph.nodes.push_back(NodeDef::parse(field.content));
    } else {
      graph.other_fields += field.whole;
    }
  }
  return graph;
}

std::string GraphDef::serialize() const {
  std::string bytes;
  for (const NodeDef& node : nodes) wire::append_message(bytes, kNode, [&] { append_node(bytes, node); });
  bytes += other_fields;
  return bytes;
}

bool is_placed(const GraphDef& graph) {
  for (const NodeDef& node : graph.nodes) {
    for (const char* part : {"/job:", "/replica:", "/task:", "/device:"}) {
      if (node.device.find(part) == std::string::npos) return false;
    }
  }
  return true;
}

NodeDef argument_node(std::string name, int64_t index, DType dtype) {
  return {.name = std::move(name),
          .op = "_Arg",
          .attributes = {{"T", Attribute::of_type(dtype)}, {"index", Attribute::of_integer(index)}}};
}

NodeDef result_node(std::string name, int64_t index, DType dtype, Endpoint value) {
  NodeDef node = argument_node(std::move(name), index, dtype);
  node.op = "_Retval";
  node.inputs = {std::move(value)};
  return node;
}

}  // namespace wootz::tensorflow

#pragma once

#include <map>
#include <set>

#include "formats/message.h"
#include "formats/op_table.h"

// Generic graphs as messages. Their constants are numbers in a table of tensors.
namespace wootz::formats {

class GraphEncoder {
 public:
  explicit GraphEncoder(std::vector<Tensor>& tensors) : tensors_(tensors) {}

  MessageWriter encode(const ir::Graph& graph);

  // The names of those that it has met.
  const std::set<std::string>& custom_ops() const { return custom_ops_; }

 private:
  MessageWriter encode(const ir::Node& node, const Dims& operands);
  int64_t number_of(const Tensor& constant);

  std::vector<Tensor>& tensors_;
  std::multimap<uint32_t, int64_t> constants_;  // By checksum, so that equal ones are stored once.
  std::set<std::string> custom_ops_;
};

// Admits only what op_table.h has, and what the ops' own type rules accept.
class GraphDecoder {
 public:
  explicit GraphDecoder(const std::vector<Tensor>& tensors) : tensors_(tensors) {}

  ir::Region decode(std::string_view bytes, int depth = 0);
  const Tensor& tensor(int64_t number) const;

 private:
  ir::Values add_node(ir::Builder& builder, const Message& node, const ir::Values& values, int depth);
  ir::Attributes::Entry decode_attribute(const Message& attribute, const AttributeRule& rule, int depth);

  const std::vector<Tensor>& tensors_;
  int64_t node_count_ = 0;
};

}  // namespace wootz::formats

#include "formats/graph_coding.h"

#include "formats/checksum.h"
#include "formats/schema.h"
#include "ir/builder.h"
#include "ir/ops/custom.h"

namespace wootz::formats {
namespace {

using Kind = AttributeRule::Kind;

ir::Values values_at(const ir::Values& values, const Dims& numbers) {
  ir::Values found;
  for (const int64_t number : numbers) {
    require(0 <= number && number < std::ssize(values), "value ", number, " is used, but only ",
            values.size(), " have been made");
    found.push_back(values[number]);
  }
  return found;
}

int64_t in_range(int64_t value, const AttributeRule& rule) {
  require(rule.lowest <= value && value <= rule.highest, "the attribute '", rule.name, "' has ", value,
          ", which is not in ", Dims{rule.lowest, rule.highest});
  return value;
}

}  // namespace

MessageWriter GraphEncoder::encode(const ir::Graph& graph) {
  ir::ValueMap<int64_t> numbers(graph);
  const auto numbers_of = [&](const ir::Values& values) {
    const std::vector<int64_t> found = numbers.at(values);
    return Dims(found.begin(), found.end());
  };
  MessageWriter message;
  int64_t count = 0;
  for (int id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph.node(id);
    message.message(field::graph::kNodes, encode(node, numbers_of(node.operands)));
    for (int i = 0; i < std::ssize(node.results); ++i) numbers[{id, i}] = count++;
  }
  message.integers(field::graph::kOutputs, numbers_of(graph.outputs()));
  return message;
}

MessageWriter GraphEncoder::encode(const ir::Node& node, const Dims& operands) {
  const OpRule& op = Vocabulary::get().op(node.op->name);
  if (node.is(ir::kCustom)) custom_ops_.insert(node.attributes.get<std::string>("name"));
  MessageWriter message;
  message.bytes(field::node::kOp, node.op->name).integers(field::node::kOperands, operands);
  for (const ir::Attributes::Entry& entry : node.attributes.entries()) {
    using namespace field::attribute;
    const ir::Attributes& all = node.attributes;
    const std::string& name = entry.name;
    const AttributeRule& rule = op.attribute(name);
    MessageWriter attribute;
    attribute.bytes(kName, name);
    switch (rule.kind) {
      case Kind::kInteger: attribute.integer(kInteger, all.get<int64_t>(name)); break;
      case Kind::kIntegers: attribute.integers(kIntegers, all.get<Dims>(name)); break;
      case Kind::kEnumerator:
        attribute.bytes(kText, rule.enumeration->name_of(all.get<int64_t>(name)));
        break;
      case Kind::kText: attribute.bytes(kText, all.get<std::string>(name)); break;
      case Kind::kTensor: attribute.integer(kInteger, number_of(all.get<Tensor>(name))); break;
      case Kind::kGraph: attribute.message(kGraph, encode(*all.get<ir::Region>(name))); break;
    }
    message.message(field::node::kAttributes, attribute);
  }
  Dims types;
  for (const ir::Type& type : node.results) types.push_back(static_cast<int64_t>(type.dtype));
  message.integers(field::node::kResults, types);
  if (!node.source.empty()) message.bytes(field::node::kSource, node.source);
  return message;
}

int64_t GraphEncoder::number_of(const Tensor& constant) {
  const uint32_t key = checksum({constant.data<char>(), static_cast<size_t>(constant.bytes())});
  for (auto [at, end] = constants_.equal_range(key); at != end; ++at) {
    if (tensors_[at->second] == constant) return at->second;
  }
  tensors_.push_back(constant);
  return constants_.emplace(key, std::ssize(tensors_) - 1)->second;
}

ir::Region GraphDecoder::decode(std::string_view bytes, int depth) {
  require(depth <= kMaxNesting, "graphs are nested more than ", kMaxNesting, " deep");
  const Message graph = message_of(bytes, field::graph::kLast, "a graph");
  node_count_ += graph.count(field::graph::kNodes);
  require(node_count_ <= kMaxNodes, "there are more than ", kMaxNodes, " nodes");
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  ir::Values values;
  graph.for_each(field::graph::kNodes, [&](std::string_view node) {
    const ir::Values results =
        add_node(builder, message_of(node, field::node::kLast, "a node"), values, depth);
    values.insert(values.end(), results.begin(), results.end());
  });
  return std::make_shared<const ir::Graph>(
      std::move(builder).finish(values_at(values, graph.integers(field::graph::kOutputs))));
}

const Tensor& GraphDecoder::tensor(int64_t number) const {
  require(0 <= number && number < std::ssize(tensors_), "tensor ", number, " is used, but there are ",
          tensors_.size());
  return tensors_[number];
}

ir::Values GraphDecoder::add_node(ir::Builder& builder, const Message& node, const ir::Values& values,
                                  int depth) {
  const OpRule& op = Vocabulary::get().op(node.bytes(field::node::kOp));
  const std::string_view name = op.op->name;
  const ir::Values operands = values_at(values, node.integers(field::node::kOperands));
  for (const ir::Value operand : operands)
    require(op.takes_lists || builder.dtype(operand) != DType::kList, name, " does not take a list");

  ir::Attributes attributes;
  const auto has = [&](const AttributeRule& rule) {
    return std::ranges::count(attributes.entries(), rule.name, &ir::Attributes::Entry::name) > 0;
  };
  node.for_each(field::node::kAttributes, [&](std::string_view bytes) {
    const Message attribute = message_of(bytes, field::attribute::kLast, "an attribute");
    const AttributeRule& rule = op.attribute(attribute.bytes(field::attribute::kName));
    require(!has(rule), name, " has the attribute '", rule.name, "' twice");
    attributes.set(decode_attribute(attribute, rule, depth));
  });
  for (const AttributeRule& rule : op.attributes)
    require(rule.is_optional || has(rule), name, " lacks the attribute '", rule.name, "'");

  builder.set_source(std::string(node.bytes(field::node::kSource)));
  require(op.op != &ir::kInput || operands.empty(), "an input has operands");
  ir::Values results = op.op == &ir::kInput ? ir::Values{builder.input({attributes.get<DType>("dtype")})}
                                            : builder.add_all(*op.op, operands, attributes);
  // This also keeps a few bytes from standing for many values.
  const Dims declared = node.integers(field::node::kResults);
  const auto has_type = [&](ir::Value result, int64_t number) {
    return static_cast<int64_t>(builder.dtype(result)) == number;
  };
  require(std::ranges::equal(results, declared, has_type), name,
          " does not give the results that it declares");
  return results;
}

ir::Attributes::Entry GraphDecoder::decode_attribute(const Message& attribute, const AttributeRule& rule,
                                                     int depth) {
  using namespace field::attribute;
  switch (rule.kind) {
    case Kind::kInteger: return {rule.name, in_range(attribute.integer(kInteger), rule)};
    case Kind::kEnumerator: return {rule.name, rule.enumeration->value_of(attribute.bytes(kText))};
    case Kind::kText: return {rule.name, std::string(attribute.bytes(kText))};
    case Kind::kTensor: return {rule.name, tensor(attribute.integer(kInteger))};
    case Kind::kGraph: return {rule.name, decode(attribute.bytes(kGraph), depth + 1)};
    case Kind::kIntegers: break;
  }
  Dims numbers = attribute.integers(kIntegers);
  require(rule.lengths.empty() || std::ranges::count(rule.lengths, numbers.rank()) > 0, "the attribute '",
          rule.name, "' cannot have ", numbers.rank(), " numbers");
  for (const int64_t number : numbers) in_range(number, rule);
  return {rule.name, std::move(numbers)};
}

}  // namespace wootz::formats

#include "tensorflow/mutator.h"

#include <set>

#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow {

Mutator::Mutator(const std::vector<std::string>& donors) {
  std::set<std::string> ops = {"_SwitchN", "RefSwitch",        "RefMerge",    "RefEnter",
                               "RefExit",  "RefNextIteration", "RefIdentity", "CollectiveReduceV2",
                               "Where",    "VariableShape",    "WootzCluster"};
  std::set<std::string> words = {"", "NCHW", "SYMMETRIC", "gru", "simple", "...i,i->...", "ii->i", "\xff"};
  for (const std::string& bytes : donors) {
    for (const NodeDef& node : donors_.emplace_back(GraphDef::parse(bytes)).nodes) {
      ops.insert(node.op);
      for (const auto& [name, value] : node.attributes) {
        words.emplace(value.string());
        for (const std::string_view word : value.strings()) words.emplace(word);
      }
    }
  }
  ops_.assign(ops.begin(), ops.end());
  words_.assign(words.begin(), words.end());
  rules::Rules all;
  for (const auto family : rules::kFamilies) std::ranges::copy(family(), std::back_inserter(all));
  for (const rules::Rule& rule : all) {
    ops_by_signature_[rule.signature].push_back(rule.op);
    signatures_[rule.op] = rule.signature;
  }
}

std::string Mutator::damaged(const std::string& bytes) {
  strings_ = {};
  GraphDef graph = GraphDef::parse(bytes);
  std::string result;
  try {
    do change(graph);
    while (one_in(3));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A change has met what an earlier one made unreadable, which is damage enough.
  }
  result = graph.serialize();
  if (one_in(8)) change_bytes(result);
  return result;
}

// Mostly small, or else at the edge of a type: one between would only make a run slow.
int64_t Mutator::number() {
  constexpr std::array<int64_t, 8> kHuge = {INT64_MAX, INT64_MIN, INT64_MAX / 2, kMaxCount * 2,
                                            INT32_MAX, INT32_MIN, UINT32_MAX,    int64_t{1} << 32};
  return one_in(6) ? pick(kHuge) : pick(std::array{-3, -2, -1, -1, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7});
}

std::string Mutator::mutated_leaf(std::string bytes) {
  if (bytes.empty() || one_in(2)) return pick(one_in(4) ? ops_ : words_);
  bytes[below(bytes.size())] = static_cast<char>(below(256));
  return bytes;
}

// Mostly an earlier node, which makes no cycle.
Endpoint Mutator::source_for(const GraphDef& graph, const NodeDef& node) {
  const size_t place = &node - graph.nodes.data();
  return {graph.nodes[below(place == 0 || one_in(8) ? graph.nodes.size() : place)].name,
          one_in(6) ? static_cast<int>(number()) : 0};
}

DataType Mutator::any_type() {
  using enum DataType;
  return one_in(8) ? static_cast<DataType>(number())
                   : pick(std::array{kFloat, kInt32, kInt64, kBool, kResource, kVariant, kUint64});
}

Attribute Mutator::other_tensor(const NodeDef& node) {
  const DataType type = one_in(12) ? any_type() : node.at("dtype").type();
  Shape shape = node.at("value").tensor_shape();
  Dims numbers;
  if (type == node.at("dtype").type() && shape.count() <= 16) {
    const Tensor old = node.at("value").tensor();
    numbers = is_index(old.dtype()) ? old.indices() : Dims(old.count(), 1);
  }
  switch (below(8)) {
    case 0: shape.push_back(pick(std::array{0, 1, 2})); break;
    case 1: shape.resize(below(shape.size() + 1)); break;
    case 2:
      shape = one_in(4) ? Shape(pick(std::array{9, 33, 300}), 1) : Shape{pick(std::array{0, 1, 9, 70})};
      break;
    case 3:
      if (!shape.empty()) shape[below(shape.size())] = number();
      break;
    default:
      if (numbers.empty()) numbers.push_back(0);
      do numbers[below(numbers.size())] = number();
      while (one_in(3));
  }
  if (!one_in(8)) return strings_.keep(notation::constant(type, shape, numbers));
  // The other way to hold elements is as plain bytes.
  const Tensor raw(to_dtype(type), Shape{std::ssize(numbers)});
  for (int64_t i = 0; i < raw.bytes(); ++i) raw.data()[i] = static_cast<std::byte>(i % 4 == 0 ? below(4) : 0);
  return Attribute::of_tensor(raw);
}

Attribute Mutator::other_value(const std::string& name, const Attribute& value) {
  if (static_cast<int>(value.type()) != 0) return Attribute::of_type(any_type());
  if (!value.string().empty() && name != "equation") return Attribute::of_string(pick(words_));
  if (Dims list = value.integers(); !list.empty() && !one_in(4)) {
    list[below(list.size())] = number();
    return Attribute::of_integers(list);
  }
  return strings_.keep(mutated(std::string(value.bytes())));
}

void Mutator::change(GraphDef& graph) {
  if (graph.nodes.empty() || (!one_in(4) && change_function(graph))) return;
  switch (below(16)) {
    case 0:
    case 1:
    case 2:
    case 3: return change_attribute(any_node(graph));
    case 4:
    case 5:
    case 6:
    case 7: return change_constant(graph);
    case 8:
    case 9:
    case 10: return change_edge(graph);
    case 11:
    case 12: return change_op(any_node(graph));
    case 13: return one_in(2) ? remove_node(graph) : rename_node(graph);
    default: return graft_node(graph);
  }
}

// False if no node holds a function.
bool Mutator::change_function(GraphDef& graph) {
  std::vector<Attribute*> functions;
  for (NodeDef& node : graph.nodes) {
    for (const char* name : kFunctionAttributes) {
      if (node.find(name) != nullptr) functions.push_back(&node.attributes.at(name));
    }
  }
  if (functions.empty()) return false;
  Attribute& function = *pick(functions);
  if (one_in(20)) {
    // It is given the graph that it is in, its neighbour, or a deep one.
    function = Attribute::of_string(one_in(2)   ? graph.serialize()
                                    : one_in(2) ? std::string(pick(functions)->string())
                                                : nested_branches(static_cast<int>(below(40))));
    return true;
  }
  GraphDef inner = GraphDef::parse(function.string());
  change(inner);
  function = Attribute::of_string(inner.serialize());
  return true;
}

void Mutator::change_attribute(NodeDef& node) {
  const NodeDef& giver = one_in(8) ? any_node(donors_[below(donors_.size())]) : node;
  if (giver.attributes.empty()) return;
  auto [name, value] = pick(giver.attributes);
  // Nearly every node has these two, which would crowd out the others.
  if ((name == "T" || name == "dtype") && !one_in(4)) {
    const auto& other = pick(giver.attributes);
    return void(node.attributes.insert_or_assign(other.first, other_value(other.first, other.second)));
  }
  if (one_in(8)) return void(node.attributes.erase(name));
  node.attributes.insert_or_assign(name, &giver == &node ? other_value(name, value) : value);
}

void Mutator::change_constant(GraphDef& graph) {
  std::vector<NodeDef*> holders;
  for (NodeDef& node : graph.nodes) {
    if (node.op == "Const" || node.find("shape") != nullptr) holders.push_back(&node);
  }
  if (holders.empty()) return;
  NodeDef& node = *pick(holders);
  if (node.op == "Const") return void(node.attributes.insert_or_assign("value", other_tensor(node)));
  Shape shape = node.at("shape").shape().value_or(Shape{});
  if (shape.empty() || one_in(3)) {
    shape.resize(below(7), 1);
  } else {
    shape[below(shape.size())] = number();
  }
  node.attributes.insert_or_assign("shape", strings_.keep(notation::shape_attribute(shape)));
}

void Mutator::change_edge(GraphDef& graph) {
  NodeDef& node = any_node(graph);
  switch (node.inputs.empty() ? below(2) : below(8)) {
    case 0: return node.inputs.push_back(source_for(graph, node));
    case 1: return node.controls.push_back(source_for(graph, node).node);
    case 2: return node.inputs.resize(below(node.inputs.size()));
    case 3: return node.controls.clear();
    case 4: node.inputs[below(node.inputs.size())].index = static_cast<int>(number()); return;
    default: node.inputs[below(node.inputs.size())] = source_for(graph, node);
  }
}

void Mutator::change_op(NodeDef& node) {
  if (signatures_.contains(node.op) && !one_in(3)) {
    node.op = pick(ops_by_signature_.at(signatures_.at(node.op)));
  } else {
    node.op = one_in(3) ? std::string(pick(signatures_).first) : pick(ops_);
  }
}

// What used the node uses its first input, if it has one.
void Mutator::remove_node(GraphDef& graph) {
  const auto place = graph.nodes.begin() + static_cast<int64_t>(below(graph.nodes.size()));
  const NodeDef gone = std::move(*place);
  graph.nodes.erase(place);
  for (NodeDef& node : graph.nodes) {
    std::erase(node.controls, gone.name);
    for (Endpoint& input : node.inputs) {
      if (input.node == gone.name && !gone.inputs.empty()) input = gone.inputs[0];
    }
  }
}

// To a name that the optimizer might want for a node of its own; or else the node moves to another device.
void Mutator::rename_node(GraphDef& graph) {
  NodeDef& renamed = any_node(graph);
  if (one_in(3)) {
    if (!renamed.device.empty()) renamed.device.back() = '1';
    return;
  }
  const std::string before = renamed.name;
  renamed.name = one_in(3)
                     ? pick(std::array{"wootz_cluster_0", "wootz_", "args_0", "", "a:1"})
                     : any_node(graph).name + pick(std::array{"/start", "/wootz_branch", "/argument_0",
                                                              "/check", "/dense/rows", "/as_assignment"});
  for (NodeDef& node : graph.nodes) {
    std::ranges::replace(node.controls, before, renamed.name);
    for (Endpoint& input : node.inputs) {
      if (input.node == before) input.node = renamed.name;
    }
  }
}

// Puts a donor's node, with its constants, on an edge.
void Mutator::graft_node(GraphDef& graph) {
  NodeDef& taker = any_node(graph);
  if (taker.inputs.empty()) return;
  Endpoint& edge = taker.inputs[below(taker.inputs.size())];
  GraphDef& donor = donors_[below(donors_.size())];
  std::vector<NodeDef> added = {any_node(donor)};
  while (added[0].op == "Const") added[0] = any_node(donor);
  const std::string prefix = text("graft_", graph.nodes.size(), '/');
  for (size_t i = 0; i < added[0].inputs.size(); ++i) {
    const NodeDef& source = *std::ranges::find(donor.nodes, added[0].inputs[i].node, &NodeDef::name);
    const bool is_new = source.op == "Const" && std::ranges::count(added, source.name, &NodeDef::name) == 0;
    if (is_new) added.push_back(source);
    added[0].inputs[i] = is_new      ? Endpoint{prefix + source.name}
                         : one_in(4) ? source_for(graph, taker)
                                     : edge;
  }
  for (NodeDef& node : added) {
    node.name = prefix + node.name;
    node.controls = taker.controls;
  }
  edge = {added[0].name};
  graph.nodes.insert(graph.nodes.begin() + (&taker - graph.nodes.data()), added.begin(), added.end());
}

void Mutator::change_bytes(std::string& bytes) {
  if (bytes.empty()) return;
  const size_t at = below(bytes.size());
  switch (below(6)) {
    case 0: return bytes.resize(at);
    case 1: bytes.insert(at, bytes.substr(below(bytes.size()), below(32))); return;
    case 2: bytes[at] = static_cast<char>(below(256)); return;
    case 3: bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8))); return;
    default: bytes = mutated(bytes);
  }
}

std::string nested_branches(int depth) {
  static const std::string plain = notation::graph("x = _Arg\ny = _Retval x");
  static const std::string frame =
      notation::graph(text("x = _Arg\nb = ", kBranchOp, " x true Tin=[float32]\ny = _Retval b"));
  std::string function = plain;
  for (int level = 0; level < depth; ++level) {
    GraphDef outer = GraphDef::parse(frame);
    auto& ways = std::ranges::find(outer.nodes, kBranchOp, &NodeDef::op)->attributes;
    ways.emplace("then", Attribute::of_string(function));
    ways.emplace("else", Attribute::of_string(plain));
    function = outer.serialize();
  }
  return function;
}

}  // namespace wootz::tensorflow

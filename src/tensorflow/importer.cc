#include "tensorflow/importer.h"

#include <map>
#include <sstream>

#include "base/error.h"
#include "tensorflow/rules/rule.h"
#include "tensorflow/topology.h"

namespace wootz::tensorflow {
namespace {

using rules::Rule;

const std::map<std::string_view, Rule>& rule_book() {
  // Never destroyed: TensorFlow's threads may still run during exit.
  static const auto* const book = [] {
    auto* all = new std::map<std::string_view, Rule>;
    for (const auto family : rules::kFamilies) {
      for (const Rule& rule : family()) all->emplace(rule.op, rule);
    }
    return all;
  }();
  return *book;
}

const Rule& rule_for(const NodeDef& node) {
  if (node.or_zero("T").type() == DataType::kVariant) {
    static const auto* const on_lists = new rules::Rules(rules::list_arithmetic_rules());
    if (const auto found = std::ranges::find(*on_lists, node.op, &Rule::op); found != on_lists->end())
      return *found;
  }
  const auto found = rule_book().find(node.op);
  if (found == rule_book().end()) fail(ErrorCode::kUnsupported, "Wootz has no kernel for it");
  return found->second;
}

// The types that one word of a rule's signature stands for.
ir::DTypes resolve_word(const NodeDef& node, std::string_view word) {
  if (const size_t star = word.find('*'); star != std::string_view::npos) {
    const int64_t count = node.at(word.substr(0, star)).integer();
    require(count != 0 || !word.starts_with("N*"), "its N is 0");
    require(0 <= count && count <= std::ssize(node.inputs), "it has fewer than ", count, " inputs");
    return ir::DTypes(count, resolve_word(node, word.substr(star + 1))[0]);  // NOLINT(*-braced-init-list)
  }
  if (word == "float") return {DType::kFloat32};
  if (word == "int32") return {DType::kInt32};
  if (word == "bool") return {DType::kBool};
  if (word == "list") return {DType::kList};
  if (word == "uint64") return {DType::kUint64};
  if (word.ends_with("...")) {
    ir::DTypes dtypes;
    for (const DataType type : node.or_zero(word.substr(0, word.size() - 3)).types()) {
      dtypes.push_back(carried_dtype(type));
    }
    return dtypes;
  }
  if (word.ends_with('?')) {
    word.remove_suffix(1);
    if (node.find(word) == nullptr) return {DType::kInt32};
  }
  return {computable_dtype(node.at(word).type())};
}

// The nodes of one op, by their attribute "index".
std::vector<int> numbered_nodes(const Topology& topology, std::string_view op) {
  std::map<int64_t, int> by_index;
  for (int id = 0; id < topology.size(); ++id) {
    if (topology.node(id).op != op) continue;
    const int64_t index = topology.node(id).at("index").integer();
    require(by_index.emplace(index, id).second, "the function has ", op, " number ", index, " twice");
  }
  std::vector<int> ids;
  for (const auto& [index, id] : by_index) {
    require(index == std::ssize(ids), "the function has no ", op, " number ", ids.size());
    ids.push_back(id);
  }
  return ids;
}

void require_nesting(const GraphDef& function, int depth) {
  for (const NodeDef& node : function.nodes) {
    if (!node.is_any({kLoopOp, kBranchOp})) continue;
    if (depth == kMaxFunctionDepth)
      fail(ErrorCode::kUnsupported, "its loops and branches are nested more than ", depth, " deep");
    for (const char* name : kFunctionAttributes)
      require_nesting(GraphDef::parse(node.or_zero(name).string()), depth + 1);
  }
}

}  // namespace

void require_shallow(const GraphDef& function) { require_nesting(function, 0); }

bool has_rule(std::string_view op) { return rule_book().contains(op); }

bool asks_for_other_kernel(const NodeDef& node) {
  return node.find("_kernel") != nullptr || node.or_zero("_XlaCompile").flag();
}

ir::DTypes input_dtypes(const NodeDef& node) {
  ir::DTypes dtypes;
  const std::string_view signature = rule_for(node).signature;
  require(signature.empty() || !node.inputs.empty(), "it has no inputs");
  std::istringstream words{std::string(signature)};
  for (std::string word; words >> word;) {
    for (const DType dtype : resolve_word(node, word)) dtypes.push_back(dtype);
  }
  require(dtypes.size() == node.inputs.size(), "it has ", node.inputs.size(), " inputs, not ", dtypes.size());
  return dtypes;
}

ir::Values import_node(ir::Builder& builder, const NodeDef& node, const ir::Values& inputs) {
  const ir::DTypes dtypes = input_dtypes(node);
  rules::Site site{builder, node, {}};
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const DType given = builder.dtype(inputs.at(i));
    require(given == dtypes[i], "input ", i, " is ", given, ", not ", dtypes[i]);
    site.inputs.push_back({&builder, inputs[i]});
  }
  return rule_for(node).spell(site).values();
}

ir::Graph import_function(const GraphDef& function) {
  require_shallow(function);
  const Topology topology(function);
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  std::vector<ir::Values> outputs(topology.size());
  for (const int id : numbered_nodes(topology, "_Arg")) {
    builder.set_source(topology.node(id).name);
    outputs[id] = {builder.input({carried_dtype(topology.node(id).at("T").type())})};
  }
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    if (node.op == "_Arg") continue;
    ir::Values inputs;
    for (const Port input : topology.inputs(id)) {
      require(input.index < std::ssize(outputs[input.node]), "'", topology.node(input.node).name,
              "' has no output ", input.index);
      inputs.push_back(outputs[input.node][input.index]);
    }
    const Attribute* layer = node.find(kLayerMark);
    builder.set_source(layer != nullptr ? std::string(layer->string()) : text(node.name, " (", node.op, ")"));
    try {
      outputs[id] = node.op == "_Retval" ? inputs : import_node(builder, node, inputs);
    } catch (const Error& error) {
      throw error.within(text("its op ", node.op));
    }
  }
  ir::Values results;
  for (const int id : numbered_nodes(topology, "_Retval")) results.push_back(outputs[id].at(0));
  return std::move(builder).finish(results);
}

ir::Graph import_alone(const NodeDef& node) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  builder.set_source(node.name);
  ir::Values inputs;
  for (const DType dtype : input_dtypes(node)) inputs.push_back(builder.input({dtype}));
  ir::Values outputs = import_node(builder, node, inputs);
  return std::move(builder).finish(std::move(outputs));
}

}  // namespace wootz::tensorflow

// The walk over a graph of the engine, which gives each node to its rule.

#include <set>

#include "formats/onnx/write/rules.h"
#include "ir/ops/custom.h"
#include "ir/ops/random.h"
#include "ir/splice.h"

namespace wootz::formats::onnx::writing {
namespace {

// Null if there is none.
Rule rule_for(const ir::Op& op) {
  // Never destroyed: another thread may be saving at exit.
  static const Rules* const rules = [] {
    auto* all = new Rules;
    for (const auto add : {add_arithmetic_rules, add_reduction_rules, add_product_rules, add_shape_rules,
                           add_slicing_rules, add_movement_rules, add_indexing_rules, add_image_rules,
                           add_recurrent_rules, add_list_rules, add_control_rules}) {
      add(*all);
    }
    return all;
  }();
  const auto found = rules->find(&op);
  return found != rules->end() ? found->second : nullptr;
}

std::string lack_of(const ir::Op& op, const ir::Attributes& attributes) {
  if (&op == &ir::kCustom) return text("ONNX has no custom op '", attributes.get<std::string>("name"), "'");
  if (&op == &ir::kRandomKey || &op == &ir::kRandomUniform)
    return "it draws random numbers while predicting, and ONNX cannot give the same ones";
  return "ONNX has no such op";
}

Values apply(const ir::Op& op, const Call& call) {
  if (std::optional<Values> known = foresee(op, call)) return std::move(*known);
  const Rule rule = rule_for(op);
  if (rule == nullptr) refuse(lack_of(op, call.attributes));
  Values results = rule(call);
  annotate(op, call, results);
  return results;
}

}  // namespace

Values translate(Graph& graph, const ir::Graph& source, const Values& inputs) {
  const std::vector<bool> is_needed = ir::ancestors_of(source, source.outputs());
  const ir::ValueMap<int> uses = ir::count_uses(source);
  const std::string outer_layer = graph.layer;
  // What follows from a refused node has no graph.
  ir::ValueMap<Value> values(source);
  for (size_t i = 0; i < source.inputs().size(); ++i) values[source.inputs()[i]] = inputs[i];
  std::set<std::string> causes;
  for (int id = 0; id < source.size(); ++id) {
    const ir::Node& node = source.node(id);
    if (!is_needed[id] || node.is(ir::kInput)) continue;
    graph.layer = node.source.empty() ? outer_layer : node.source;
    if (node.is(ir::kConstant)) {
      values[{id, 0}] = graph.constant(node.attributes.get<Tensor>("value"));
      continue;
    }
    const Values operands = values.at(node.operands);
    try {
      if (std::ranges::all_of(operands, [](const Value& x) { return x.graph != nullptr; })) {
        Call call{graph, operands, node.attributes};
        for (int i = 0; i < std::ssize(node.results); ++i) call.is_read.push_back(uses[{id, i}] > 0);
        values.set(id, apply(*node.op, call));
      } else if (rule_for(*node.op) == nullptr) {
        refuse(lack_of(*node.op, node.attributes));
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutOfMemory) throw;
      const std::string_view cause = error.what();
      causes.insert(text("\n  ", node.label(), cause.starts_with('\n') ? ", in which:" : ": ", cause));
    }
  }
  graph.layer = outer_layer;
  std::string report;
  for (const std::string& cause : causes) report += cause;
  if (!report.empty()) refuse(report);
  return values.at(source.outputs());
}

DataType data_type(DType dtype) {
  switch (dtype) {
    case DType::kInt32: return DataType::kInt32;
    case DType::kInt64: return DataType::kInt64;
    case DType::kBool: return DataType::kBool;
    case DType::kUint64: return DataType::kUint64;
    default: return DataType::kFloat;
  }
}

Value call(const ir::Op& op, const Values& operands, const ir::Attributes& attributes) {
  return apply(op, {*operands[0].graph, operands, attributes})[0];
}

}  // namespace wootz::formats::onnx::writing

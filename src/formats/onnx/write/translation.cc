// The walk over a graph of the engine, and the notation that leads back into it.

#include <set>

#include "formats/onnx/write/rules.h"
#include "ir/ops/custom.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/splice.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

// Null if there is none.
Rule rule_for(const ir::Op& op) {
  // Never destroyed: another thread may be saving at exit.
  static const Rules* const rules = [] {
    auto* all = new Rules;
    for (const auto add : {add_arithmetic_rules, add_movement_rules, add_indexing_rules, add_image_rules,
                           add_recurrent_rules, add_control_rules}) {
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

Value like(const Value& x, double number) { return x.graph->constant(Tensor::filled(x.dtype(), {}, number)); }

Value index(const Value& x, int64_t number) { return x.graph->constant(Tensor::of<int64_t>({}, {number})); }

Value indices(const Value& x, const Dims& numbers) {
  return x.graph->constant(Tensor::of<int64_t>({numbers.rank()}, numbers));
}

Value compute(ir::Function function, const Values& operands) {
  return call(ir::kApply, operands, {{"function", function}});
}

Value cast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : call(ir::kApply, {x}, {{"function", kCast}, {"dtype", dtype}});
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  return compute(kSelect, {condition, if_true, if_false});
}

Value operator+(const Value& x, const Value& y) { return compute(kAdd, {x, y}); }
Value operator-(const Value& x, const Value& y) { return compute(kSubtract, {x, y}); }
Value operator*(const Value& x, const Value& y) { return compute(kMultiply, {x, y}); }
Value operator/(const Value& x, const Value& y) { return compute(kDivide, {x, y}); }
Value operator<(const Value& x, const Value& y) { return compute(kLess, {x, y}); }
Value equal(const Value& x, const Value& y) { return compute(kEqual, {x, y}); }

Value sum(const Value& x, const Dims& axes, bool keep_dims) {
  return call(ir::kReduce, {x, indices(x, axes)}, {{"function", kAdd}, {"keep_dims", keep_dims}});
}

Value matmul(const Value& a, const Value& b) {
  return call(ir::kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}

Value shape_of(const Value& x) { return vector_of(*x.graph, x.shape()); }
Value as_vector(const Value& x) { return reshape(cast(x, DType::kInt64), Sizes{-1}); }
Value as_scalar(const Value& x) { return reshape(cast(x, DType::kInt64), Sizes{}); }
Value positions(const Value& count) { return call(ir::kRange, {like(count, 0), count, like(count, 1)}); }

Value transposed(const Value& x, const Dims& permutation) {
  require(std::ranges::is_permutation(permutation, counting(0, x.rank())), permutation, " does not permute ",
          x.rank(), " axes");
  Dims order;
  for (const int64_t axis : permutation) order.push_back(x.order[axis]);
  return x.viewed(order);
}

Value moved(const Value& x, int64_t from, int64_t to) {
  Dims permutation = counting(0, x.rank());
  std::erase(permutation, from);
  permutation.insert(permutation.begin() + to, from);
  return transposed(x, permutation);
}

Value reshape(const Value& x, const Sizes& shape) {
  return x.shape() == shape ? x : call(ir::kReshape, {x, vector_of(*x.graph, shape)});
}

Value reshape(const Value& x, const Values& sizes) {
  Values parts;
  for (const Value& size : sizes) parts.push_back(as_vector(size));
  return call(ir::kReshape, {x, concatenate(parts, 0)});
}

Value merged(const Value& x, int64_t first, int64_t last) {
  if (last == first + 1) return x;
  Value product = index(x, 1);
  for (int64_t axis = first; axis < last; ++axis) product = product * size_of(x, axis);
  return reshape(x, Values{vector_of(*x.graph, part_of(x.shape(), 0, first)), product,
                           vector_of(*x.graph, part_of(x.shape(), last, x.rank()))});
}

Value unsqueeze(const Value& x, int64_t axis, int64_t count) {
  return count <= 0 ? x : unsqueeze(call(ir::kExpandDims, {x, index(x, axis)}), axis, count - 1);
}

Value squeeze(const Value& x, const Dims& axes) { return call(ir::kSqueeze, {x, indices(x, axes)}); }
Value expand(const Value& x, const Value& shape) { return call(ir::kBroadcastTo, {x, shape}); }

Value concatenate(Values parts, int64_t axis) {
  parts.push_back(index(parts[0], axis));
  return call(ir::kConcat, parts);
}

Value gather(const Value& x, const Value& ids, int64_t axis) {
  return call(ir::kGather, {x, ids, index(x, axis)}, {{"batch_dims", 0}});
}

Value reversed(const Value& x, int64_t axis) { return call(ir::kReverse, {x, indices(x, {axis})}); }

Dims order_without(const Value& x, const Dims& axes) {
  Dims order;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    const auto lies_before = [&](int64_t gone) { return x.order[gone] < x.order[axis]; };
    order.push_back(x.order[axis] - std::ranges::count_if(axes, lies_before));
  }
  return order;
}

}  // namespace wootz::formats::onnx::writing

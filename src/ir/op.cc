#include "ir/op.h"

#include "base/error.h"

namespace wootz::ir {

void Call::require_dtype(int operand, DType expected) const {
  require(dtype(operand) == expected, "operand ", operand, " is ", dtype(operand), ", but must be ",
          expected);
}

void Call::require_index(int operand) const {
  require(is_index(dtype(operand)), "operand ", operand, " is ", dtype(operand),
          ", but must be int32 or int64");
}

std::vector<Type> infer_types(const Graph& graph, const Node& node) {
  const Op& op = *node.op;
  const Call call(graph, node);
  if (op.operands == Op::kVariadic) {
    require(call.size() > op.static_operands, "it needs more than ", op.static_operands, " operands");
  } else {
    require(call.size() == op.operands, "it takes ", op.operands, " operands, not ", call.size());
  }
  std::vector<Type> types;
  for (const DType dtype : op.dtypes(call)) types.push_back({dtype, std::nullopt});
  if (op.is_primitive() && (graph.is_fixed() || node.is(kConstant))) {
    Shapes shapes = op.shapes(call);
    for (size_t i = 0; i < types.size(); ++i) {
      shapes[i].count();  // Refuses a shape past the limits.
      types[i].shape = std::move(shapes[i]);
    }
  }
  return types;
}

const Op kInput = {
    .name = "input",
    .operands = 0,
    .dtypes = [](const Call& call) { return DTypes{call.get<DType>("dtype")}; },
    .shapes = [](const Call& call) { return Shapes{call.get<Shape>("shape")}; },
};

const Op kConstant = {
    .name = "constant",
    .operands = 0,
    .dtypes = [](const Call& call) { return DTypes{call.get<Tensor>("value").dtype()}; },
    .shapes = [](const Call& call) { return Shapes{call.get<Tensor>("value").shape()}; },
    .reference =
        [](const Attributes& attributes, Operands, Results results) {
          std::copy_n(attributes.get<Tensor>("value").data(), results[0].bytes(), results[0].data());
        },
};

}  // namespace wootz::ir

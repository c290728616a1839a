#include "ir/ops/fused.h"

#include <algorithm>

#include "base/error.h"
#include "ir/interpreter.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"

namespace wootz::ir {
namespace {

const Graph& checked_body(const Call& call) {
  const Graph& body = *call.get<Region>("body");
  require(std::ssize(body.inputs()) == call.size(), "the body takes ", body.inputs().size(), " inputs, not ",
          call.size());
  return body;
}

DTypes fused_dtypes(const Call& call) {
  const Graph& body = checked_body(call);
  for (int i = 0; i < call.size(); ++i) call.require_dtype(i, body.dtype(body.inputs()[i]));
  DTypes dtypes;
  for (const Value output : body.outputs()) dtypes.push_back(body.dtype(output));
  return dtypes;
}

Shapes fused_shapes(const Call& call) {
  const Graph& body = checked_body(call);
  for (int i = 0; i < call.size(); ++i) {
    require(call.shape(i) == body.shape(body.inputs()[i]), "operand ", i, " does not have the body's shape");
  }
  Shapes shapes;
  for (const Value output : body.outputs()) shapes.push_back(body.shape(output));
  return shapes;
}

void fused_reference(const Attributes& attributes, Operands operands, Results results) {
  const std::vector<Tensor> outputs = interpret(*attributes.get<Region>("body"), operands);
  for (size_t i = 0; i < outputs.size(); ++i)
    std::copy_n(outputs[i].data(), outputs[i].bytes(), results[i].data());
}

}  // namespace

const Op kFused = {
    .name = "fused", .dtypes = fused_dtypes, .shapes = fused_shapes, .reference = fused_reference};

int operand_of(const Graph& body, int input) {
  return static_cast<int>(std::ranges::find(body.inputs(), Value{input, 0}) - body.inputs().begin());
}

bool can_be_head(const Node& node) {
  return node.is(kGemm) || node.is(kConvolution) || node.is(kConvolutionToInput);
}

bool may_overwrite(const Node& node, int operand, int result) {
  const Graph& body = *node.attributes.get<Region>("body");
  const Value input = body.inputs()[operand];
  const Value output = body.outputs()[result];
  if (find_head(body) || !body.producer(output).is(kElementwise) || body.dtype(input) != body.dtype(output) ||
      body.count(input) != body.count(output))
    return false;
  std::vector<bool> is_input(body.size());
  is_input[input.node] = true;
  for (int id = input.node; id < body.size(); ++id) {
    const Node& reader = body.node(id);
    if (std::ranges::none_of(reader.operands, [&](Value value) { return is_input[value.node]; })) continue;
    is_input[id] = reader.is(kAlias);
    if (reader.is(kWindow) || reader.is(kScatterAdd) || id > output.node) return false;
  }
  return true;
}

std::optional<Value> find_head(const Graph& body) {
  for (int id = 0; id < body.size(); ++id) {
    if (can_be_head(body.node(id))) return Value{id, 0};
  }
  return std::nullopt;
}

Rhythm rhythm_of_sum(const Shape& outer_length_inner) {
  const int64_t span = outer_length_inner.count(1, 3);
  return span <= Rhythm::kLongestPeriod ? Rhythm{span, 0} : Rhythm{outer_length_inner[2], span};
}

bool is_fusible_sum(const Graph& graph, const Node& node) {
  return node.is(kReduceMiddle) && node.attributes.get<Function>("function") == Function::kAdd &&
         graph.dtype(node.operands[0]) == DType::kFloat32 && graph.count(node.operands[0]) > 0 &&
         rhythm_of_sum(graph.shape(node.operands[0])).period <= Rhythm::kLongestPeriod;
}

}  // namespace wootz::ir

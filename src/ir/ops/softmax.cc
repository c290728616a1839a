#include "ir/ops/softmax.h"

#include <cmath>

#include "base/error.h"
#include "ir/ops/indexing.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

std::vector<double> log_softmax(const Tensor& logits, int64_t row) {
  const int64_t classes = logits.shape().back();
  std::vector<double> values(logits.data<float>() + row * classes,
                             logits.data<float>() + (row + 1) * classes);
  const double largest = *std::ranges::max_element(values);
  double sum = 0;
  for (double& value : values) sum += std::exp(value -= largest);
  for (double& value : values) value -= std::log(sum);
  return values;
}

DTypes softmax_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  return {DType::kFloat32};
}

Shapes softmax_shapes(const Call& call) {
  require(!call.shape(0).empty(), "the logits must have at least one axis");
  return {call.shape(0)};
}

void softmax_reference(const Attributes& attributes, Operands operands, Results results) {
  float* result = results[0].data<float>();
  for (int64_t row = 0; row * operands[0].shape().back() < operands[0].count(); ++row) {
    for (const double value : log_softmax(operands[0], row)) {
      *result++ = static_cast<float>(attributes.get<bool>("log") ? value : std::exp(value));
    }
  }
}

DTypes cross_entropy_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  require(is_number(call.dtype(1)), "labels are floats or ids, not ", call.dtype(1));
  return {DType::kFloat32, DType::kFloat32};
}

Shapes cross_entropy_shapes(const Call& call) {
  const Shape logits = call.shape(0);
  require(logits.rank() == 2, "the logits ", logits, " must have 2 axes");
  const bool sparse = is_index(call.dtype(1));
  const Shape labels = sparse ? Shape{logits[0]} : logits;
  require(call.shape(1) == labels, "the logits ", logits, " need labels of shape ", labels, ", not ",
          call.shape(1));
  require(!sparse || logits[1] > 0, "the logits ", logits, " must have at least one class");
  return {{logits[0]}, logits};
}

void cross_entropy_reference(const Attributes&, Operands operands, Results results) {
  const Tensor& labels = operands[1];
  const bool sparse = is_index(labels.dtype());
  const Dims ids = sparse ? labels.indices() : Dims{};
  const int64_t classes = operands[0].shape()[1];
  std::ranges::fill(results[0].values<float>(), 0.0F);
  for (int64_t row = 0; row < results[0].count() && classes > 0; ++row) {
    if (sparse && (ids[row] < 0 || ids[row] >= classes))
      reject_id("labels", labels.shape(), row, ids[row], classes);
    const std::vector<double> logs = log_softmax(operands[0], row);
    double loss = 0;
    for (int64_t j = 0; j < classes; ++j) {
      const double label = sparse ? static_cast<double>(j == ids[row]) : labels.number(row * classes + j);
      if (!sparse || j == ids[row]) loss -= label * logs[j];
      results[1].data<float>()[row * classes + j] = static_cast<float>(std::exp(logs[j]) - label);
    }
    results[0].data<float>()[row] = static_cast<float>(loss);
  }
}

Term row_sums(Term x) { return reduce(Function::kAdd, x, x.index(-1), true); }

Term through_softmax(Term y, Term dy) { return (dy - row_sums(dy * y)) * y; }

void softmax_gradient(Pullback& node) {
  const Term y = node.result(), dy = node.cotangent();
  node.give(0,
            node.get<bool>("log") ? dy - row_sums(dy) * compute(Function::kExp, y) : through_softmax(y, dy));
}

void cross_entropy_gradient(Pullback& node) {
  const Term logits = node[0], labels = node[1], excess = node.result(1);
  const Term d_loss = expand_dims(node.cotangent(0), 1);
  // The second result is the slope if the labels of a row sum to 1.
  const Term slope = is_index(labels.dtype()) ? excess : excess + (excess + labels) * (row_sums(labels) - 1);
  Term d_logits = d_loss * slope;
  if (node.has_cotangent(1))
    d_logits = d_logits + through_softmax(call(kSoftmax, logits, {{"log", false}}), node.cotangent(1));
  node.give(0, d_logits);
  if (node.wants(1)) node.give(1, -(d_loss * call(kSoftmax, logits, {{"log", true}}) + node.cotangent(1)));
}

}  // namespace

const Op kSoftmax = {
    .name = "softmax",
    .operands = 1,
    .dtypes = softmax_dtypes,
    .shapes = softmax_shapes,
    .reference = softmax_reference,
    .gradient = softmax_gradient,
};

const Op kCrossEntropy = {
    .name = "cross_entropy",
    .operands = 2,
    .dtypes = cross_entropy_dtypes,
    .shapes = cross_entropy_shapes,
    .reference = cross_entropy_reference,
    .gradient = cross_entropy_gradient,
};

}  // namespace wootz::ir

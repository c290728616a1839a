#include "nn/losses.h"

#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"

namespace wootz::nn {
namespace {

using enum ir::Function;

Term cross_entropy(const Argument& logits, const Argument& targets) {
  logits.require_floats(1, kMaxRank, "[..., classes]");
  require(logits.shape().back() != 0, logits, " must have at least one class");
  targets.require_dtype(is_number);
  const bool are_ids = is_index(targets.dtype());
  if (are_ids) {
    targets.require_shape(logits.shape().slice(0, logits.rank() - 1), "an id for each row of 'predictions'");
  } else {
    targets.require_shape(logits.shape(), "integer ids, or probabilities of the shape of 'predictions'");
  }
  const Term row_shape =
      call(ir::kSlice, {shape_of(logits), logits.indices({0}), logits.indices({logits.rank() - 1})});
  const Term matrix_shape = ir::concatenate({logits.indices({-1}), size_along(logits, -1)}, 0);
  const Term labels =
      are_ids ? reshape(with_shape_of(call(ir::kBroadcastTo, {logits.like(0), row_shape}), targets), {-1})
              : call(ir::kReshape, {with_shape_of(logits, targets), matrix_shape});
  const Term rows = call(ir::kCrossEntropy, {call(ir::kReshape, {logits, matrix_shape}), labels});
  return call(ir::kReshape, {rows, row_shape});
}

}  // namespace

Term losses(Loss kind, const Argument& predictions, const Argument& targets) {
  targets.builder->set_source("targets");  // What a run finds wrong is their batch size, or an id.
  if (kind == Loss::kCrossEntropy) return cross_entropy(predictions, targets);
  predictions.require_dtype(DType::kFloat32);
  targets.require_dtype(DType::kFloat32);
  // To broadcast [batch] against [batch, 1] would compare all with all, and train on without a word.
  targets.require_shape(predictions.shape(), "of the shape of 'predictions'");
  const Term wanted = with_shape_of(predictions, targets);
  if (kind == Loss::kBinaryCrossEntropy)
    return wanted * compute(kSoftplus, -predictions) + (1 - wanted) * compute(kSoftplus, predictions);
  const Term error = predictions - wanted;
  if (kind == Loss::kSquaredError) return square(error);
  const Term size = compute(kAbs, error);
  return kind == Loss::kAbsoluteError ? size : select(size > 1, size - 0.5, square(error) * 0.5);
}

}  // namespace wootz::nn

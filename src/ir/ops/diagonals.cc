#include "ir/ops/diagonals.h"

#include "base/error.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

using enum Function;

Shape matrix_of(const Shape& shape) {
  require(shape.rank() >= 2, "the input ", shape, " must have at least 2 axes");
  return shape.slice(shape.rank() - 2, shape.rank());
}

Window diagonals_of(const Shape& shape) {
  const Shape matrix = matrix_of(shape);
  const int64_t batch_axes = shape.rank() - 2;
  return {shape.slice(0, batch_axes) + Shape{std::min(matrix[0], matrix[1])},
          row_major_strides(shape).slice(0, batch_axes) + Dims{matrix[1] + 1}};
}

// Whether each place of a matrix is in the band. Each row is the one above, shifted: so one row's worth of
// constants, and one column's, serve them all.
Value band_mask(Builder& builder, const Shape& matrix, int64_t below, int64_t above) {
  const Tensor flags(DType::kBool, {matrix[0] + matrix[1]});
  for (int64_t i = 0; i < flags.count(); ++i) {
    const int64_t diagonal = i - matrix[0];
    flags.data<bool>()[i] = (below < 0 || -diagonal <= below) && (above < 0 || diagonal <= above);
  }
  return read_window(builder, builder.constant(flags), {matrix, {-1, 1}, matrix[0]});
}

Values lower_band(Builder& builder, const Call& call) {
  const Shape matrix = matrix_of(call.shape(0));
  const int64_t below = builder.evaluate_index(call[1]);
  const int64_t above = builder.evaluate_index(call[2]);
  require(below <= matrix[0] && above <= matrix[1], "the input ", call.shape(0), " is too small for ", below,
          " diagonals below and ", above, " above");
  return {apply(builder, kSelect,
                {band_mask(builder, matrix, below, above), call[0], builder.scalar(call.dtype(0), 0)})};
}

Values lower_with_diagonal(Builder& builder, const Call& call) {
  const Shape shape = call.shape(0);
  const Window window = diagonals_of(shape);
  require(call.shape(1) == window.shape, "the input ", shape, " needs diagonals of shape ", window.shape,
          ", not ", call.shape(1));
  const Value spread = embed(builder, call[1], builder.scalar(call.dtype(0), 0), window, shape);
  return {apply(builder, kSelect, {band_mask(builder, matrix_of(shape), 0, 0), spread, call[0]})};
}

void diagonal_gradient(Pullback& node) {
  node.give(0, call(kWithDiagonal, {filled_like(node[0], 0), node.cotangent()}));
}

void with_diagonal_gradient(Pullback& node) {
  if (node.wants(0)) node.give(0, call(kWithDiagonal, {node.cotangent(), filled_like(node[1], 0)}));
  if (node.wants(1)) node.give(1, call(kDiagonal, node.cotangent()));
}

}  // namespace

const Op kBand = {.name = "band",
                  .operands = 3,
                  .static_operands = 2,
                  .dtypes = moves_first_operand<2>,
                  .lower = lower_band,
                  .gradient = apply_adjoint<kBand>};

const Op kDiagonal = {
    .name = "diagonal",
    .operands = 1,
    .dtypes = moves_first_operand<0>,
    .lower =
        [](Builder& builder, const Call& call) {
          return Values{read_window(builder, call[0], diagonals_of(call.shape(0)))};
        },
    .gradient = diagonal_gradient,
};

const Op kWithDiagonal = {.name = "with_diagonal",
                          .operands = 2,
                          .dtypes = moves_first_operand<0>,
                          .lower = lower_with_diagonal,
                          .gradient = with_diagonal_gradient};

}  // namespace wootz::ir

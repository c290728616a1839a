#include "ir/ops/matmul.h"

#include "base/error.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

Shape batch_of(const Shape& shape) { return shape.slice(0, shape.rank() - 2); }
Shape matrix_of(const Shape& shape) { return shape.slice(shape.rank() - 2, shape.rank()); }

DTypes product_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  call.require_dtype(1, DType::kFloat32);
  return {DType::kFloat32};
}

Values lower_matmul(Builder& builder, const Call& call) {
  const GemmSizes sizes = GemmSizes::of(call.shape(0), call.shape(1), call.attributes());
  const Shape batch = broadcast_shapes(batch_of(call.shape(0)), batch_of(call.shape(1)));
  const auto stack = [&](int operand) {
    const Shape matrix = matrix_of(call.shape(operand));
    if (batch_of(call.shape(operand)).count() == 1) return alias(builder, call[operand], Shape{1} + matrix);
    return alias(builder, broadcast(builder, call[operand], batch + matrix), Shape{sizes.batch} + matrix);
  };
  Value a = stack(0);
  const Value b = stack(1);
  // Many matrices by one are one tall matrix by it.
  if (builder.shape(b)[0] == 1 && !call.get<bool>("transpose_a")) {
    a = alias(builder, a, {1, sizes.batch * sizes.m, sizes.k});
  }
  return {alias(builder, builder.add(kGemm, {a, b}, call.attributes()), batch + Shape{sizes.m, sizes.n})};
}

Shapes gemm_shapes(const Call& call) {
  require(call.shape(0).rank() == 3 && call.shape(1).rank() == 3, "the inputs ", call.shape(0), " and ",
          call.shape(1), " must have 3 axes");
  const GemmSizes sizes = GemmSizes::of(call.shape(0), call.shape(1), call.attributes());
  return {{sizes.batch, sizes.m, sizes.n}};
}

void gemm_reference(const Attributes& attributes, Operands operands, Results results) {
  const GemmSizes sizes = GemmSizes::of(operands[0].shape(), operands[1].shape(), attributes);
  const auto reader = [](const Tensor& x, bool transposed) {
    return [&x, transposed](int64_t item, int64_t row, int64_t column) {
      if (transposed) std::swap(row, column);
      const Shape& shape = x.shape();
      return double{x.data<float>()[(item % shape[0] * shape[1] + row) * shape[2] + column]};
    };
  };
  const auto a = reader(operands[0], attributes.get<bool>("transpose_a"));
  const auto b = reader(operands[1], attributes.get<bool>("transpose_b"));
  for (int64_t position = 0; position < results[0].count(); ++position) {
    const int64_t item = position / sizes.n / sizes.m;
    const int64_t row = position / sizes.n % sizes.m;
    double sum = 0;
    for (int64_t k = 0; k < sizes.k; ++k) sum += a(item, row, k) * b(item, k, position % sizes.n);
    results[0].data<float>()[position] = static_cast<float>(sum);
  }
}

void matmul_gradient(Pullback& node) {
  const auto product = [](Term a, bool transpose_a, Term b, bool transpose_b) {
    return call(kMatmul, {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  };
  const Term a = node[0], b = node[1], dy = node.cotangent();
  const bool turns_a = node.get<bool>("transpose_a"), turns_b = node.get<bool>("transpose_b");
  if (node.wants(0))
    node.give(0, summed_like(a, turns_a ? product(b, turns_b, dy, true) : product(dy, false, b, !turns_b)));
  if (node.wants(1))
    node.give(1, summed_like(b, turns_b ? product(dy, true, a, turns_a) : product(a, !turns_a, dy, false)));
}

}  // namespace

GemmSizes GemmSizes::of(const Shape& a, const Shape& b, const Attributes& attributes) {
  require(a.rank() >= 2 && b.rank() >= 2, "the inputs ", a, " and ", b, " must have at least 2 axes");
  Shape left = matrix_of(a);
  Shape right = matrix_of(b);
  if (attributes.get<bool>("transpose_a")) std::swap(left[0], left[1]);
  if (attributes.get<bool>("transpose_b")) std::swap(right[0], right[1]);
  require(left[1] == right[0], "Matrix size-incompatible: the input ", a, " gives rows of ", left[1],
          ", but the input ", b, " needs ", right[0]);
  return {broadcast_shapes(batch_of(a), batch_of(b)).count(), left[0], right[1], left[1]};
}

const Op kMatmul = {.name = "matmul",
                    .operands = 2,
                    .dtypes = product_dtypes,
                    .lower = lower_matmul,
                    .gradient = matmul_gradient};

const Op kGemm = {.name = "gemm",
                  .operands = 2,
                  .dtypes = product_dtypes,
                  .shapes = gemm_shapes,
                  .reference = gemm_reference};

}  // namespace wootz::ir

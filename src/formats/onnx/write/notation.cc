// The notation in which rules are written.

#include "formats/onnx/write/rules.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"

namespace wootz::formats::onnx::writing {

using enum ir::Function;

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

Value entry(const Value& numbers, int64_t place) {
  return gather(as_vector(numbers), index(numbers, place), 0);
}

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

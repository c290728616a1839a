#include "ir/ops/sequence.h"

#include <numeric>

#include "base/error.h"
#include "ir/ops/indexing.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

DTypes scan_dtypes(const Call& call) {
  const auto function = call.get<Function>("function");
  require(is_number(call.dtype(0)) && (function == Function::kAdd || function == Function::kMultiply),
          "there is no scan of ", call.dtype(0), " by ", function);
  if (call.size() > 1) call.require_index(1);
  return {call.dtype(0)};
}

Values lower_scan(Builder& builder, const Call& call) {
  const Shape shape = call.shape(0);
  const int64_t axis = normalize_axis(builder.evaluate_index(call[1]), shape.rank());
  const Shape lines = {shape.count(0, axis), shape[axis], shape.count(axis + 1, shape.rank())};
  return {
      alias(builder, builder.add(kScanMiddle, {alias(builder, call[0], lines)}, call.attributes()), shape)};
}

Shapes scan_shapes(const Call& call) {
  require(call.shape(0).rank() == 3, "the input ", call.shape(0), " must have 3 axes");
  return {call.shape(0)};
}

void scan_reference(const Attributes& attributes, Operands operands, Results results) {
  const auto function = attributes.get<Function>("function");
  const Shape& shape = operands[0].shape();
  visit_dtype(operands[0].dtype(), [&]<typename T>(T) {
    for (int64_t line = 0; line < shape[0] * shape[2]; ++line) {
      auto total = static_cast<Wide<T>>(identity_of<T>(function));
      for (int64_t turn = 0; turn < shape[1]; ++turn) {
        const int64_t step = attributes.get<bool>("reverse") ? shape[1] - 1 - turn : turn;
        const int64_t at = (line / shape[2] * shape[1] + step) * shape[2] + line % shape[2];
        const Wide<T> before = total;
        total = evaluate(function, total, static_cast<Wide<T>>(operands[0].data<T>()[at]));
        results[0].data<T>()[at] = static_cast<T>(attributes.get<bool>("exclusive") ? before : total);
      }
    }
  });
}

DTypes rank_dtypes(const Call& call) {
  require(call.dtype(0) == DType::kFloat32 || call.dtype(0) == DType::kInt32, "there is no ranking of ",
          call.dtype(0));
  return {DType::kInt32};
}

DTypes top_k_dtypes(const Call& call) { return {moves_first_operand<1>(call)[0], rank_dtypes(call)[0]}; }

Values lower_top_k(Builder& builder, const Call& call) {
  Shape shape = call.shape(0);
  const int64_t count = builder.evaluate_index(call[1]);
  require(!shape.empty() && 0 <= count && count <= shape.back(), "cannot take the largest ", count,
          " along the last axis of ", shape);
  const int64_t rows = shape.count(0, shape.rank() - 1);
  const int64_t length = std::exchange(shape.back(), count);
  const Value positions =
      builder.add(kRankRows, {alias(builder, call[0], {rows, length})}, {{"count", count}});
  const Value values = builder.add(kTake, {alias(builder, call[0], {rows, 1, length, 1}), positions});
  return {alias(builder, values, shape), alias(builder, positions, shape)};
}

Shapes rank_shapes(const Call& call) {
  const Shape shape = call.shape(0);
  const auto count = call.get<int64_t>("count");
  require(shape.rank() == 2 && count <= shape[1] && std::in_range<int32_t>(shape[1]), "cannot rank ", count,
          " in each row of ", shape);
  return {{shape[0], count}};
}

void rank_reference(const Attributes&, Operands operands, Results results) {
  const Shape& shape = operands[0].shape();
  const int64_t count = results[0].shape()[1];
  std::vector<int32_t> order(shape[1]);
  for (int64_t row = 0; row < shape[0]; ++row) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](int32_t position) {
      const double value = operands[0].number(row * shape[1] + position);
      return std::isnan(value) ? std::pair{1, 0.0} : std::pair{0, value};
    });
    std::copy_n(order.begin(), count, results[0].data<int32_t>() + row * count);
  }
}

void scan_gradient(Pullback& node) {
  using enum Function;
  const Term x = node[0], dy = node.cotangent();
  const bool reverse = node.get<bool>("reverse");
  const auto sums = [&](Term terms, bool exclusive, bool from_last) {
    return call(kScan, {terms, node[1]},
                {{"function", kAdd}, {"exclusive", exclusive}, {"reverse", from_last}});
  };
  const auto back = [&](Term terms) { return sums(terms, node.get<bool>("exclusive"), !reverse); };
  if (node.get<Function>("function") == kAdd) return node.give(0, back(dy));

  // A factor can be divided out of the products, unless it is 0. Only a line's first 0 has a slope.
  const Term is_zero = cast(compute(kEqual, {x, x.like(0)}), DType::kFloat32);
  const Term is_first = sums(is_zero, true, reverse) < is_zero;
  const Term without_first = call(kScan, {select(is_first, x.like(1), x), node[1]}, node.attributes());
  node.give(0, select(is_first, back(dy * without_first), back(dy * node.result()) / (x + is_zero)));
}

void top_k_gradient(Pullback& node) {
  const Term x = node[0];
  node.give(0, call(kGatherGradient, {node.cotangent(), node.result(1), shape_of(x), x.index(-1)},
                    {{"batch_dims", -1}}));
}

}  // namespace

const Op kScan = {.name = "scan",
                  .operands = 2,
                  .static_operands = 1,
                  .dtypes = scan_dtypes,
                  .lower = lower_scan,
                  .gradient = scan_gradient};

const Op kTopK = {.name = "top_k",
                  .operands = 2,
                  .static_operands = 1,
                  .dtypes = top_k_dtypes,
                  .lower = lower_top_k,
                  .gradient = top_k_gradient};

const Op kScanMiddle = {
    .name = "scan_middle",
    .operands = 1,
    .dtypes = scan_dtypes,
    .shapes = scan_shapes,
    .reference = scan_reference,
};

const Op kRankRows = {
    .name = "rank_rows",
    .operands = 1,
    .dtypes = rank_dtypes,
    .shapes = rank_shapes,
    .reference = rank_reference,
};

}  // namespace wootz::ir

#include "ir/ops/layout.h"

#include <numeric>

#include "engine/harness.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"

namespace wootz::test {
namespace {

using namespace ir;

// The op on the inputs, followed by lists of indices.
Recipe with(const Op& op, const std::vector<Dims>& lists, const Attributes& attributes = {}) {
  return [=, &op](Builder& builder, Values operands) {
    for (const Dims& values : lists) operands.push_back(builder.indices(values));
    return builder.add_all(op, operands, attributes);
  };
}

Tensor counting(const Shape& shape) {
  Dims values(shape.count());
  std::iota(values.begin(), values.end(), 0);
  return Tensor::of_indices(DType::kInt32, shape, values);
}

testing::AssertionResult gives(const Tensors& inputs, const Recipe& recipe, const Shape& shape,
                               const Dims& values) {
  const auto result = near(plainly(inputs, recipe).back(), Tensor::of_indices(DType::kInt32, shape, values));
  return result ? agrees(inputs, recipe) : result;
}

Attributes masks(int begin, int end, int ellipsis, int new_axis, int shrink) {
  return {{"begin_mask", begin},
          {"end_mask", end},
          {"ellipsis_mask", ellipsis},
          {"new_axis_mask", new_axis},
          {"shrink_axis_mask", shrink}};
}

TEST(Layout, KnownAnswers) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(gives({x}, with(kReshape, {{-1, 2}}), {3, 2}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(gives({counting({0, 6})}, with(kReshape, {{0, -1, 2}}), {0, 3, 2}, {}));
  EXPECT_TRUE(gives({x}, with(kExpandDims, {{-1}}), {2, 3, 1}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(gives({counting({1, 2, 1})}, with(kSqueeze, {{-1}}), {1, 2}, {0, 1}));
  EXPECT_TRUE(gives({x}, with(kTranspose, {{1, 0}}), {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(gives({x}, with(kReverse, {{1}}), {2, 3}, {2, 1, 0, 5, 4, 3}));
  EXPECT_TRUE(gives({counting({2, 1})}, with(kTile, {{2, 2}}), {4, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_TRUE(gives({x, counting({2, 1})}, with(kConcat, {{1}}), {2, 4}, {0, 1, 2, 0, 3, 4, 5, 1}));
  EXPECT_TRUE(gives({x}, with(kSlice, {{0, 1}, {-1, 2}}), {2, 2}, {1, 2, 4, 5}));
  EXPECT_TRUE(gives({x}, with(kSplit, {{1, -1}, {1}}, {{"parts", 2}}), {2, 2}, {1, 2, 4, 5}));
  EXPECT_TRUE(
      gives({counting({2}), Tensor::filled(DType::kInt32, {}, 9), Tensor::of<int32_t>({1, 2}, {1, 2})},
            with(kPad, {}), {5}, {9, 0, 1, 9, 9}));
}

TEST(Layout, StridedSlicesFollowNumpy) {
  const Tensor x = counting({2, 3, 4});
  // x[-1, ::-2, 1:100:2], then x[..., None, 3], then x[1:0].
  EXPECT_TRUE(gives({x}, with(kStridedSlice, {{-1, 0, 1}, {0, 0, 100}, {1, -2, 2}}, masks(2, 2, 0, 0, 1)),
                    {2, 2}, {21, 23, 13, 15}));
  EXPECT_TRUE(gives({x}, with(kStridedSlice, {{0, 0, 3}, {0, 0, 4}, {1, 1, 1}}, masks(0, 0, 1, 2, 4)),
                    {2, 3, 1}, {3, 7, 11, 15, 19, 23}));
  EXPECT_TRUE(gives({x}, with(kStridedSlice, {{1}, {0}, {1}}, masks(0, 0, 0, 0, 0)), {0, 3, 4}, {}));
  EXPECT_TRUE(gives({counting({3})}, with(kStridedUnslice, {{6}, {0}, {0}, {-2}}, masks(1, 1, 0, 0, 0)), {6},
                    {0, 2, 0, 1, 0, 0}));
}

TEST(Layout, LargeTensorsOfEverySize) {
  for (const DType dtype : {DType::kFloat32, DType::kInt64, DType::kBool}) {
    const Tensor x = random({5, 131, 70}, -99, 99, dtype);
    for (const Dims& order : std::vector<Dims>{{0, 2, 1}, {1, 0, 2}, {2, 1, 0}, {1, 2, 0}, {2, 0, 1}}) {
      EXPECT_TRUE(agrees({x}, with(kTranspose, {order}))) << dtype << text(order);
    }
    EXPECT_TRUE(agrees({x}, with(kReverse, {{0, 2}})));
    EXPECT_TRUE(agrees({random({131, 1}, -99, 99, dtype)}, with(kBroadcastTo, {{4, 131, 77}})));
    EXPECT_TRUE(
        agrees({x, random({5, 0, 70}, 0, 1, dtype), random({5, 3, 70}, 0, 9, dtype)}, with(kConcat, {{1}})));
    EXPECT_TRUE(agrees({x, random({}, 1, 9, dtype), Tensor::of<int32_t>({3, 2}, {0, 1, 2, 0, 3, 4})},
                       with(kPad, {})));
  }
}

TEST(Layout, ShapeArithmetic) {
  const Tensors shapes = {list<int32_t>({4, 1, 3}), list<int32_t>({5, 3})};
  EXPECT_TRUE(gives(shapes, with(kBroadcastShapes, {}), {3}, {4, 5, 3}));
  const Tensors axes = plainly(shapes, with(kBroadcastAxes, {}));
  EXPECT_EQ(axes[0].indices(), Dims{1});
  EXPECT_EQ(axes[1].indices(), Dims{0});
  EXPECT_TRUE(gives({random({2, 0, 7})}, with(kShapeOf, {}, {{"dtype", DType::kInt32}}), {3}, {2, 0, 7}));
  EXPECT_TRUE(
      gives({list<int32_t>({7}), list<int32_t>({0}), list<int32_t>({-3})}, with(kRange, {}), {3}, {7, 4, 1}));
}

TEST(Layout, RangesOfWideIntegersAreExact) {
  const auto range = [](int64_t start, int64_t limit, int64_t step) {
    return plainly({list<int64_t>({start}), list<int64_t>({limit}), list<int64_t>({step})},
                   with(kRange, {}))[0]
        .indices();
  };
  constexpr int64_t kFar = int64_t{1} << 60;  // Where doubles are 256 apart.
  EXPECT_EQ(range(kFar + 1, kFar + 6, 2), (Dims{kFar + 1, kFar + 3, kFar + 5}));
  EXPECT_EQ(range(INT64_MIN, INT64_MAX, INT64_MAX), (Dims{INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_EQ(range(INT64_MAX, INT64_MIN, INT64_MIN), (Dims{INT64_MAX, -1}));
  EXPECT_EQ(range(kFar, kFar, -1), Dims{});
}

TEST(Layout, ErrorsGiveTheOpAndTheValues) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(rejection({x}, with(kReshape, {{4}})),
            "reshape 'layer': the input [2,3] has 6 values, but the requested shape [4] has 4");
  EXPECT_EQ(rejection({x}, with(kTranspose, {{0, 0}})),
            "transpose 'layer': [0,0] does not permute the axes of [2,3]");
  EXPECT_EQ(rejection({x, counting({3, 1})}, with(kConcat, {{1}})),
            "concat 'layer': the shapes [2,3] and [3,1] may differ only on axis 1");
  EXPECT_EQ(rejection({x}, with(kSlice, {{1, 0}, {2, 1}})),
            "slice 'layer': the slice at [1,0] of size [2,1] does not fit in [2,3]");
  EXPECT_EQ(rejection({x}, with(kSplit, {{}, {1}}, {{"parts", 2}})),
            "split 'layer': axis 1 of [2,3] does not split into 2 equal parts");
  EXPECT_EQ(rejection({x}, with(kStridedSlice, {{2}, {3}, {1}}, masks(0, 0, 0, 0, 1))),
            "strided_slice 'layer': slice index 2 of dimension 0 out of bounds for the input [2,3]");
  EXPECT_EQ(rejection({x}, with(kTile, {{INT64_MAX, 1}})),
            "tile 'layer': the shape [9223372036854775807,2] overflows 63 bits");
}

}  // namespace
}  // namespace wootz::test

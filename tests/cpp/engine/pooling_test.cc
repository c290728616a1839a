#include "ir/ops/pooling.h"

#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"

namespace wootz::test {
namespace {

using namespace ir;

struct Windows {
  Dims sizes, strides, paddings;

  Attributes attributes(Pooling pooling) const {
    return {{"pooling", pooling}, {"sizes", sizes}, {"strides", strides}, {"paddings", paddings}};
  }
};

const Dims kNone = {0, 0, 0, 0};
const std::vector<Windows> kWindows = {
    {{2, 2}, {2, 2}, kNone}, {{2, 2}, {2, 2}, {}}, {{3, 3}, {2, 2}, kNone},        {{3, 3}, {1, 1}, {}},
    {{1, 2}, {3, 3}, kNone}, {{2, 3}, {3, 3}, {}}, {{5, 2}, {1, 2}, {4, 2, 1, 0}}, {{3, 3}, {3, 3}, {}},
};

// The inputs are the images, a cotangent and a tangent.
Recipe every_op(const Windows& windows) {
  return [=](Builder& b, const Values& in) {
    const Attributes maximum = windows.attributes(Pooling::kMaximum);
    const Attributes average = windows.attributes(Pooling::kAverage);
    const Value shape = b.add(kShapeOf, {in[0]}, {{"dtype", DType::kInt32}});
    return Values{b.add(kPool, {in[0]}, maximum), b.add(kMaxPoolGradient, {in[0], in[1]}, maximum),
                  b.add(kMaxPoolTangent, {in[0], in[2]}, maximum), b.add(kPool, {in[0]}, average),
                  b.add(kAveragePoolGradient, {in[1], shape}, average)};
  };
}

Tensors inputs_for(const Tensor& images, const Windows& windows) {
  const Shape pooled = Pool::of(images.shape(), windows.attributes(Pooling::kMaximum)).pooled();
  return {images, random(pooled), random(images.shape())};
}

// A sum of at most 10 terms below 1.
constexpr Tolerance kTolerance = {.absolute = 10 * kEpsilon};

TEST(Pooling, KnownAnswer) {
  const Tensors inputs = {Tensor::of<float>({1, 1, 3, 1}, {4, 4, 6}), Tensor::of<float>({1, 1, 2, 1}, {2, 3}),
                          Tensor::of<float>({1, 1, 3, 1}, {7, 8, 9})};
  const std::vector<std::vector<float>> expected = {{4, 6}, {2, 0, 3}, {7, 9}, {4, 6}, {1, 1, 3}};
  const Tensors outputs = plainly(inputs, every_op({{1, 2}, {1, 2}, {}}));
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(std::ranges::equal(outputs[i].values<float>(), expected[i])) << "output " << i;
  }
}

TEST(Pooling, EveryWindowAndWidth) {
  const Shapes shapes = {{2, 7, 8, 1}, {3, 6, 5, 31}, {1, 41, 23, 40},
                         {2, 1, 1, 3}, {0, 4, 4, 2},  {1, 4, 4, 0}};
  for (const Windows& windows : kWindows) {
    for (const Shape& shape : shapes) {
      EXPECT_TRUE(agrees(inputs_for(random(shape), windows), every_op(windows), kTolerance))
          << text(shape, windows.sizes, windows.strides);
    }
  }
}

TEST(Pooling, TiesNanAndInfinity) {
  const std::vector<float> few = {kNan, -kInfinity, kInfinity, 0, 1};
  const Tensor images = random({2, 9, 9, 19}, 0, 5);
  for (float& value : images.values<float>()) value = few[static_cast<size_t>(value)];
  for (const Windows& windows : kWindows) {
    EXPECT_TRUE(agrees(inputs_for(images, windows), every_op(windows), kTolerance));
  }
}

TEST(Pooling, AGateAndASumOfTheGradientMoveToThePooledImages) {
  const Tensor images = random({2, 9, 9, 5}, -2, 1);
  images.data<float>()[0] = kNan;
  for (const Windows& windows : kWindows) {
    const auto recipe = [&](Builder& b, const Values& in) {
      const Value is_on = apply(b, Function::kLess, {b.scalar(DType::kFloat32, 0), in[0]});
      const Value gradient = b.add(kMaxPoolGradient, {in[0], in[1]}, windows.attributes(Pooling::kMaximum));
      const Value gated = apply(b, Function::kMultiply, {gradient, cast(b, is_on, DType::kFloat32)});
      return Values{gated, b.add(kReduce, {gated, b.indices({0, 1, 2})},
                                 {{"function", Function::kAdd}, {"keep_dims", false}})};
    };
    const Tensors inputs = inputs_for(images, windows);
    inputs[1].data<float>()[3] = kInfinity;
    EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 100 * kEpsilon}));
  }
}

TEST(Pooling, AWindowTooLarge) {
  const Tensor images = random({1, 2, 2, 1});
  EXPECT_EQ(rejection({images, images, images}, every_op({{5, 1}, {1, 1}, kNone})),
            "pool 'layer': the window [5,1] does not fit the images [1,2,2,1]");
}

}  // namespace
}  // namespace wootz::test

#include "ir/ops/reduction.h"

#include "engine/harness.h"
#include "ir/ops/softmax.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

const Shapes kBlocks = {{1, 1, 1},   {3, 0, 2},    {0, 4, 2},     {5, 17, 1},   {2, 17, 3},   {3, 9, 17},
                        {1, 300, 7}, {2, 9000, 1}, {2, 130, 300}, {700, 40, 1}, {1, 20000, 2}};

Recipe reducing(const Op& op, Function function, const Dims& axes, bool keep_dims = false) {
  return [=, &op](Builder& builder, const Values& inputs) {
    return builder.add_all(op, {inputs[0], builder.indices(axes)},
                           {{"function", function}, {"keep_dims", keep_dims}, {"dtype", DType::kInt32}});
  };
}

Recipe plain(const Op& op, const Attributes& attributes = {}) {
  return [=, &op](Builder& builder, const Values& inputs) { return builder.add_all(op, inputs, attributes); };
}

TEST(Reduction, EveryFunctionTypeAndBlock) {
  for (const Shape& shape : kBlocks) {
    // No sum is more than 128 deep before it is split, and the terms are positive.
    EXPECT_TRUE(agrees({random(shape, 0, 1)}, reducing(kReduce, kAdd, {1}), {.relative = 16 * kEpsilon}))
        << text(shape);
    EXPECT_TRUE(
        agrees({random(shape, 0.99, 1.01)}, reducing(kReduce, kMultiply, {1}), {.relative = 256 * kEpsilon}));
    for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64, DType::kBool}) {
      const Tensor x = random(shape, -1000, 1000, dtype);
      for (const Function function : {kAdd, kMultiply, kMaximum, kMinimum, kAnd, kOr}) {
        const bool is_extreme = function == kMaximum || function == kMinimum;
        const bool is_logical = function == kAnd || function == kOr;
        if (is_logical != (dtype == DType::kBool) || (dtype == DType::kFloat32 && !is_extreme)) continue;
        EXPECT_TRUE(agrees({x}, reducing(kReduce, function, {1}))) << function << dtype << text(shape);
        if (!is_extreme || shape[1] == 0) continue;
        EXPECT_TRUE(agrees({x}, reducing(kArgExtreme, function, {1}))) << function << dtype << text(shape);
      }
    }
  }
}

TEST(Reduction, ScatteredAxes) {
  const Tensor x = Tensor::of<float>({2, 1, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(near(plainly({x}, reducing(kReduce, kAdd, {0, -1}))[0], Tensor::of<float>({1, 2}, {14, 22})));
  EXPECT_TRUE(
      near(plainly({x}, reducing(kMean, kAdd, {2}, true))[0], Tensor::of<float>({2, 1, 1, 2}, {2, 3, 6, 7})));
  EXPECT_TRUE(near(plainly({random({0})}, reducing(kMean, kAdd, {0}))[0], Tensor::of<float>({}, {kNan})));
  EXPECT_TRUE(agrees({random({3, 4, 5, 6}, 0, 99, DType::kInt32)}, reducing(kReduce, kAdd, {0, 2})));
}

TEST(Reduction, NanWinsAMaximumButNotItsPlace) {
  for (const int64_t length : {3, 70}) {
    for (const float background : {1.0F, -kInfinity, kNan}) {
      const Tensor x = Tensor::filled(DType::kFloat32, {length, length}, background);
      for (int64_t i = 0; i < length; ++i) x.data<float>()[i * length + i] = kNan;
      for (const int64_t axis : {0, 1}) {
        EXPECT_TRUE(near(plainly({x}, reducing(kReduce, kMaximum, {axis}))[0],
                         Tensor::filled(DType::kFloat32, {length}, kNan)));
        for (const Op* op : {&kReduce, &kArgExtreme})
          EXPECT_TRUE(agrees({x}, reducing(*op, kMaximum, {axis})));
      }
    }
  }
}

TEST(Softmax, EverySize) {
  // A logit's distance from the largest, up to 16, is rounded before its exponential is taken.
  const Tolerance tolerance = {.relative = 16 * kEpsilon, .absolute = 4 * kEpsilon};
  for (const int64_t classes : kSizes) {
    const Tensor logits = random({33, classes}, -8, 8);
    for (const bool log : {false, true})
      EXPECT_TRUE(agrees({logits}, plain(kSoftmax, {{"log", log}}), tolerance)) << classes;
    EXPECT_TRUE(agrees({logits, random({33, classes}, 0, 1)}, plain(kCrossEntropy), tolerance)) << classes;
    if (classes == 0) continue;
    const Tensor ids = random({33}, 0, static_cast<double>(classes), DType::kInt64);
    EXPECT_TRUE(agrees({logits, ids}, plain(kCrossEntropy), tolerance)) << classes;
  }
}

TEST(Softmax, RowsOfVeryFewAndVeryManyClasses) {
  // As above, and the CPU adds 10,000 terms in each lane.
  const Tolerance tolerance = {.relative = 128 * kEpsilon};
  for (const Shape& shape : Shapes{{1000, 2}, {2, 100'000}}) {
    const Tensor logits = random(shape, -2, 2);
    for (const bool log : {false, true})
      EXPECT_TRUE(agrees({logits}, plain(kSoftmax, {{"log", log}}), tolerance)) << text(shape);
    EXPECT_TRUE(agrees({logits, random(shape, 1, 2)}, plain(kCrossEntropy), tolerance)) << text(shape);
    const Tensor ids = random({shape[0]}, 0, static_cast<double>(shape[1]), DType::kInt32);
    EXPECT_TRUE(agrees({logits, ids}, plain(kCrossEntropy), tolerance)) << text(shape);
    // Long stretches are masked out, and the largest logit comes last.
    std::fill_n(logits.data<float>(), shape[1] / 2, -kInfinity);
    logits.values<float>().back() = 500;
    EXPECT_TRUE(agrees({logits}, plain(kSoftmax, {{"log", false}}), tolerance)) << text(shape);
  }
}

TEST(Softmax, SpecialLogits) {
  const Tensor logits = Tensor::of<float>({5, 3}, {1000, 1000, -1000, 0, -kInfinity, 0, kInfinity, 0, 0, 0,
                                                   kNan, 0, -kInfinity, -kInfinity, -kInfinity});
  const Tensor expected = Tensor::of<float>(
      {5, 3}, {0.5, 0.5, 0, 0.5, 0, 0.5, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan});
  const Tolerance tolerance = {.relative = 2 * kEpsilon};
  for (const Tensors& outputs : quickly({logits}, plain(kSoftmax, {{"log", false}})))
    EXPECT_TRUE(near(outputs[0], expected));
  EXPECT_TRUE(agrees({logits, list<int32_t>({0, 2, 1, 0, 0})}, plain(kCrossEntropy), tolerance));
  EXPECT_TRUE(agrees({logits, Tensor::filled(DType::kFloat32, {5, 3}, 0)}, plain(kCrossEntropy), tolerance));
}

TEST(Reduction, Errors) {
  EXPECT_EQ(rejection({random({2})}, reducing(kReduce, kAdd, {1})),
            "reduce 'layer': the axis 1 is not in [-1, 1)");
  EXPECT_EQ(rejection({random({2, 0})}, reducing(kArgExtreme, kMaximum, {1})),
            "arg_extreme 'layer': Reduction axis 1 is empty in shape [2,0]");
  EXPECT_EQ(rejection({random({2, 3}), list<int32_t>({0, 3})}, plain(kCrossEntropy)),
            "cross_entropy 'layer': labels[1] = 3 is not in [0, 3)");
}

}  // namespace
}  // namespace wootz::test

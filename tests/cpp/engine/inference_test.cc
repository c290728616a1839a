// The passes over a function that only predicts.

#include "nn/inference.h"

#include "engine/harness.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/training.h"
#include "ir/splice.h"
#include "nn/ops.h"
#include "nn/predictor.h"

namespace wootz::test {
namespace {

using ir::Term;

class Inference : public testing::Test {
 protected:
  Term weight(const Shape& shape) {
    return network_.weight(text("w", weight_count_++), random(shape, 0.5, 1.5));
  }

  Term normalized(Term y, int64_t channels) {
    const Term plain = nn::normalized(y + weight({channels}), {weight({channels}), weight({channels})},
                                      weight({channels}), weight({channels}), 1e-3);
    return call(ir::kByPhase, {y * y, plain});
  }

  Term convolved(const Shape& filter, bool depthwise = false) {
    return call(ir::kConvolve, {x_, weight(filter)},
                ir::ConvolutionOptions{.depthwise = depthwise}.attributes());
  }

  // Holds a prediction to the function as it stands, before and after its weights change. Gives the number of
  // element-wise ops that are left for each call.
  int64_t ops_left(const ir::Terms& outputs) {
    const nn::Extract extract = network_.extract(x_, outputs, {"a", "b"});
    nn::Predictor predictor("test", extract, settings::Device::kCpu);
    const Tensor x = random({2, 4, 4, 6});
    std::vector<Shape> shapes;
    shapes.reserve(extract.weights.size());
    for (const nn::Weight& each : extract.weights) shapes.push_back(each.variable->shape());
    for (int round = 0; round < 2; ++round) {
      Tensors inputs = {x};
      for (const nn::Weight& each : extract.weights) {
        each.variable->write(inputs.emplace_back(random(each.variable->shape(), 0.5, 1.5)));
      }
      inputs.push_back(nn::seed_of_run(0, 0));
      const Tensors expected = plainly(inputs, [&](ir::Builder& builder, const ir::Values& values) {
        return ir::splice(builder, *extract.function.graph, values);
      });
      const Tensors first = predictor({x});
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(near(first[i], expected[i], {.of_largest = 1e-5}));
      for (int repeat = 0; repeat < 2; ++repeat) EXPECT_EQ(predictor({x}), first);
    }
    const nn::Function folded = nn::fold_norms(nn::without_training(extract.function), shapes);
    return std::ranges::count(nn::split_stages(folded, shapes).each.nodes(), &ir::kApply, &ir::Node::op);
  }

  nn::Network network_{0};
  const Term x_ = network_.input({"x", DType::kFloat32, {nn::kAny, 4, 4, 6}});
  int weight_count_ = 0;
};

TEST_F(Inference, ANormAfterAProductLeavesOneSum) {
  EXPECT_EQ(ops_left(normalized(convolved({3, 3, 6, 5}), 5)), 1);
  EXPECT_EQ(ops_left(normalized(convolved({3, 3, 6, 2}, true), 12)), 1);
  EXPECT_EQ(ops_left(normalized(nn::matmul(x_, weight({6, 7})), 7)), 1);
  EXPECT_EQ(ops_left(weight({1}) * (convolved({1, 1, 6, 5}) - weight({1, 1, 1, 5})) / 3), 1);
}

TEST_F(Inference, LargeWeightsAreNotCopied) {
  const Term flat = reshape(x_, {-1, 96});
  EXPECT_EQ(ops_left(normalized(nn::matmul(flat, weight({96, 3000})), 3000)), 2);
}

TEST_F(Inference, WhatIsNoScaleOfAChannelStays) {
  EXPECT_EQ(ops_left(convolved({1, 1, 6, 4}) * weight({4, 1})), 1);
  EXPECT_EQ(ops_left(convolved({1, 1, 6, 4}) * weight({1, 1, 1, 1, 4})), 1);
  EXPECT_EQ(ops_left(weight({4}) / (convolved({1, 1, 6, 4}) + 20)), 2);
  EXPECT_EQ(ops_left(weight({4}) - convolved({1, 1, 6, 4})), 1);
  const Term shared = convolved({1, 1, 6, 4});
  EXPECT_EQ(ops_left({shared, shared * weight({4})}), 1);
}

TEST_F(Inference, OnlyWhatDoesNotGrowIsDerived) {
  const Term slope = compute(ir::Function::kExp, weight({6}));
  EXPECT_EQ(ops_left({x_ * slope, slope}), 1);
  EXPECT_EQ(ops_left(weight({100, 1}) * weight({100})), 1);
}

}  // namespace
}  // namespace wootz::test

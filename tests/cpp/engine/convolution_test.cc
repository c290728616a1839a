#include "ir/ops/convolution.h"

#include <numeric>

#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

using namespace ir;

// The rounding of a float sum grows like the root of its length, as the sum of random terms does.
constexpr Tolerance kSumTolerance = {.absolute = 4 * kEpsilon, .of_largest = 24 * kEpsilon};

const Dims kSame = {};

Recipe forward(const ConvolutionOptions& options) {
  return [=](Builder& b, const Values& in) {
    return b.add_all(kConvolve, {in[0], in[1]}, options.attributes());
  };
}

// (input, filter, output's gradient) -> (output, input's gradient, filter's gradient).
Recipe with_gradients(const ConvolutionOptions& options) {
  return [=](Builder& b, const Values& in) {
    const auto shape = [&](Value x) { return b.add(kShapeOf, {x}, {{"dtype", DType::kInt32}}); };
    return Values{forward(options)(b, in)[0],
                  b.add(kConvolveToInput, {in[2], in[1], shape(in[0])}, options.attributes()),
                  b.add(kConvolveToFilter, {in[0], in[2], shape(in[1])}, options.attributes())};
  };
}

testing::AssertionResult convolves(const Shape& input, const Shape& filter,
                                   const ConvolutionOptions& options = {}) {
  Tensors inputs = {random(input), random(filter)};
  inputs.push_back(random(plainly(inputs, forward(options))[0].shape()));
  return agrees(inputs, with_gradients(options), kSumTolerance)
         << text(" for ", input, " by ", filter, ", strides ", options.strides, ", dilations ",
                 options.dilations, ", paddings ", options.paddings);
}

TEST(Convolution, GivesKnownValues) {
  std::vector<float> ramp(18);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  const Tensors inputs = {Tensor::of<float>({1, 3, 3, 2}, ramp),
                          Tensor::filled(DType::kFloat32, {2, 2, 2, 1}, 1),
                          Tensor::filled(DType::kFloat32, {1, 2, 2, 1}, 1)};
  for (const Tensors& results : quickly(inputs, with_gradients({}))) {
    EXPECT_EQ(results[0], Tensor::of<float>({1, 2, 2, 1}, {36, 52, 84, 100}));
    EXPECT_EQ(results[1],
              Tensor::of<float>({1, 3, 3, 2}, {1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 2, 2, 1, 1, 2, 2, 1, 1}));
    EXPECT_EQ(results[2], Tensor::of<float>({2, 2, 2, 1}, {16, 20, 24, 28, 40, 44, 48, 52}));
  }
}

TEST(Convolution, TakesChannelsOnAndOffTheVectors) {
  for (const int64_t inputs : {1, 3, 17, 32}) {
    for (const int64_t outputs : {1, 3, 8, 17, 32, 80})
      EXPECT_TRUE(convolves({2, 5, 7, inputs}, {3, 3, inputs, outputs}, {.paddings = kSame}));
  }
}

TEST(Convolution, TakesVeryFewChannels) {
  for (const int64_t few : {1, 2, 3, 6}) {
    EXPECT_TRUE(convolves({2, 9, 41, few}, {3, 5, few, 1}, {.paddings = kSame, .depthwise = true}));
    EXPECT_TRUE(convolves({3, 20, 5, few}, {3, 1, few, 1}, {.strides = {2, 1}, .depthwise = true}));
    EXPECT_TRUE(convolves({2, 9, 11, few}, {4, 4, few, 48}, {{2, 2}, {1, 1}, kSame}));
    EXPECT_TRUE(convolves({2, 9, 11, 96}, {3, 2, 48, 2 * few}, {{1, 2}, {1, 1}, kSame}));
  }
}

TEST(Convolution, TakesAnyGeometry) {
  for (int round = 0; round < 400; ++round) {
    const auto draw = [](int64_t count, int lowest, int highest) {
      return random({count}, lowest, highest + 1, DType::kInt64).indices();
    };
    ConvolutionOptions options = {draw(2, 1, 3), draw(2, 1, 3), round % 3 == 0 ? kSame : draw(4, 0, 4),
                                  round % 4 == 0};
    const Dims taps = draw(2, 1, 4);
    Dims sides = draw(2, 1, 9);
    for (int axis = 0; axis < 2 && !options.paddings.empty(); ++axis)
      sides[axis] += (taps[axis] - 1) * options.dilations[axis];
    const int64_t groups = draw(1, 1, options.depthwise ? 19 : 3)[0];
    const Dims each = draw(2, 1, options.depthwise ? 2 : 10);
    const Shape channels = options.depthwise ? Shape{groups, each[1]} : Shape{each[0], groups * each[1]};
    ASSERT_TRUE(convolves(draw(1, 1, 3) + sides + Shape{options.depthwise ? groups : groups * each[0]},
                          taps + channels, options));
  }
}

TEST(Convolution, CutsLargeWorkIntoBlocks) {
  EXPECT_TRUE(convolves({50, 6, 6, 9}, {3, 3, 9, 20}, {.paddings = kSame}));        // Several images in each.
  EXPECT_TRUE(convolves({2, 60, 50, 5}, {4, 4, 5, 12}, {{2, 2}, {1, 1}, kSame}));   // Bands of rows.
  EXPECT_TRUE(convolves({1, 1, 5000, 6}, {1, 7, 6, 10}, {{1, 2}, {1, 1}, kSame}));  // Parts of a row.
  EXPECT_TRUE(convolves({1, 5, 4, 150}, {3, 3, 150, 130}, {.paddings = kSame}));  // A filter in many pieces.
  EXPECT_TRUE(convolves({3, 40, 30, 43}, {5, 5, 43, 1}, {{2, 2}, {1, 1}, kSame, true}));
  EXPECT_TRUE(convolves({3, 9, 9, 40}, {1, 1, 40, 30}));
  EXPECT_TRUE(convolves({3, 30, 29, 130}, {1, 1, 130, 16}));
  EXPECT_TRUE(convolves({3, 30, 29, 7}, {1, 1, 7, 48}));
}

// These have enough channels and pixels for Winograd's form.
TEST(Convolution, ThreeByThreeTakesAnyPaddingAndOddSides) {
  EXPECT_TRUE(convolves({6, 13, 13, 32}, {3, 3, 32, 64}));
  EXPECT_TRUE(convolves({13, 13, 10, 37}, {3, 3, 37, 64}));  // Fewer tiles in the output than in the input.
  EXPECT_TRUE(convolves({12, 9, 7, 64}, {3, 3, 64, 48}, {.paddings = {1, 0, 0, 1}}));
  EXPECT_TRUE(convolves({3, 14, 9, 61}, {3, 3, 61, 43}, {.paddings = kSame}));
  EXPECT_TRUE(convolves({3, 9, 12, 48}, {3, 3, 48, 40}, {.paddings = {3, 0, 1, 4}}));
  EXPECT_TRUE(convolves({1, 12, 150, 40}, {3, 3, 40, 33}, {.paddings = kSame}));  // Several chunks in a row.
  EXPECT_TRUE(
      convolves({3, 8, 8, 150}, {3, 3, 150, 131}, {.paddings = kSame}));  // Several blocks of channels.
}

TEST(Convolution, FourByFourWithStrideTwoTakesAnyPaddingAndOddSides) {
  const auto strided = [](const Dims& paddings) { return ConvolutionOptions{{2, 2}, {1, 1}, paddings}; };
  EXPECT_TRUE(convolves({3, 24, 24, 32}, {4, 4, 32, 64}, strided(kSame)));
  EXPECT_TRUE(convolves({3, 23, 31, 37}, {4, 4, 37, 61}, strided(kSame)));
  EXPECT_TRUE(convolves({3, 27, 26, 24}, {4, 4, 24, 80}, strided({0, 0, 0, 0})));  // A row that no tap reads.
  EXPECT_TRUE(convolves({1, 143, 16, 33}, {4, 4, 33, 64}, strided({1, 1, 2, 0})));  // Tasks share an image.
  EXPECT_TRUE(convolves({2, 139, 16, 32}, {4, 4, 32, 80}, strided({5, 2, 1, 1})));
  EXPECT_TRUE(convolves({3, 16, 24, 70}, {4, 4, 70, 131}, strided(kSame)));  // Several blocks of channels.
}

class Winograd : public testing::TestWithParam<int64_t> {
 protected:
  static constexpr int64_t kChannels = 48, kSide = 12;

  const int64_t stride_ = GetParam(), taps_ = stride_ + 2;
  const ConvolutionOptions options_ = {.strides = {stride_, stride_}};

  // The input, the filter, the gradient of an output of this size, and a bias.
  Tensors operands(int64_t batch = 3, int64_t height = kSide, int64_t width = kSide) const {
    return {random({batch, (height - 1) * stride_ + taps_, (width - 1) * stride_ + taps_, kChannels}),
            random({taps_, taps_, kChannels, kChannels}), random({batch, height, width, kChannels}),
            random({kChannels})};
  }
};

INSTANTIATE_TEST_SUITE_P(Strides, Winograd, testing::Values(1, 2));

TEST_P(Winograd, KeepsZerosAndTies) {
  // The first three columns of outputs see zeros, and the sixth to the ninth a flat area. The rest see noise.
  const Tensors inputs = operands();
  for (int64_t i = 0; i < inputs[0].count(); ++i) {
    if (const int64_t x = i / kChannels % inputs[0].shape()[2]; x < 8 * stride_ + taps_)
      inputs[0].data<float>()[i] = x < 2 * stride_ + taps_ ? 0 : 0.3F;
  }
  for (const Tensors& results : quickly(inputs, forward(options_))) {
    for (int64_t i = 0; i < results[0].count(); ++i) {
      const int64_t x = i / kChannels % kSide;
      ASSERT_TRUE(x >= 3 || results[0].number(i) == 0) << i;
      ASSERT_TRUE(x < 5 || x >= 9 || results[0].number(i) == results[0].number(5 * kChannels + i % kChannels))
          << i;
    }
  }
}

TEST_P(Winograd, KeepsInfinities) {
  for (int operand = 0; operand < 3; ++operand) {
    const Tensors inputs = operands();
    inputs[operand].data<float>()[10000] = kInfinity;
    EXPECT_TRUE(agrees(inputs, with_gradients(options_), kSumTolerance)) << operand;
  }
}

TEST_P(Winograd, AChainGoesOnFromEachResult) {
  const auto recipe = [&](Builder& b, const Values& in) {
    Values results = with_gradients(options_)(b, in);
    for (Value& result : results) result = apply(b, Function::kAdd, {result, in[3]});
    return results;
  };
  // One tall image, which the threads have to share.
  EXPECT_TRUE(agrees(operands(1, 72, 6), recipe, kSumTolerance));
}

TEST(Convolution, DepthwiseThreeByThreeTakesAnyEdges) {
  for (int64_t edges = 0; edges < 16; ++edges) {
    for (const int64_t stride : {1, 2}) {
      const ConvolutionOptions options = {
          {stride, stride}, {1, 1}, {edges & 1, edges >> 1 & 1, edges >> 2 & 1, edges >> 3}, true};
      ASSERT_TRUE(convolves({2, 3 + edges % 3, 3 + edges % 5, 32}, {3, 3, 32, 1}, options));
    }
  }
  for (const Shape& input : {Shape{3, 2, 2, 16}, Shape{3, 31, 40, 48}}) {
    EXPECT_TRUE(convolves(input, {3, 3, input[3], 1}, {{1, 1}, {1, 1}, kSame, true}));
    EXPECT_TRUE(convolves(input, {3, 3, input[3], 1}, {{2, 2}, {1, 1}, kSame, true}));
  }
}

TEST(Convolution, PaddingThatIsSpelledOutIsAbsorbed) {
  // Pads the input with `value`, and cuts the padding off its gradient.
  const auto padded = [](const Dims& paddings, double value) -> Recipe {
    return [=](Builder& b, const Values& in) {
      const Value x = b.add(
          kPad, {in[0], b.scalar(DType::kFloat32, value), b.constant(Tensor::of<int64_t>({4, 2}, paddings))});
      const ConvolutionOptions options = {.strides = {2, 1}};
      Values results = with_gradients(options)(b, {x, in[1], forward(options)(b, {x, in[1]})[0]});
      results[1] = b.add(kSlice, {results[1], b.indices({paddings[0], paddings[2], paddings[4], paddings[6]}),
                                  b.add(kShapeOf, {in[0]}, {{"dtype", DType::kInt64}})});
      return results;
    };
  };
  const auto check = [&](const Dims& paddings, double value, bool is_absorbed) {
    const Tensors inputs = {random({2, 6, 5, 3}), random({3, 3, 3 + paddings[6] + paddings[7], 4})};
    EXPECT_TRUE(agrees(inputs, padded(paddings, value), kSumTolerance));
    const Graph graph = passes::prune(passes::fuse(
        passes::prune(passes::specialize(generic_graph(inputs, padded(paddings, value)), inputs))));
    EXPECT_EQ(std::ranges::count(graph.nodes(), &kEmbed, &Node::op), is_absorbed ? 0 : 1) << text(paddings);
  };
  check({0, 0, 0, 1, 0, 1, 0, 0}, 0, true);
  check({0, 0, 4, 2, 1, 5, 0, 0}, 0, true);
  check({0, 0, 1, 1, 1, 1, 0, 0}, 2, false);
  check({0, 0, 1, 1, 1, 1, 1, 0}, 0, false);
  check({1, 0, 1, 1, 0, 0, 0, 0}, 0, false);
}

TEST(Convolution, AChainGoesOnFromItsResult) {
  for (const bool depthwise : {false, true}) {
    const auto recipe = [&](Builder& b, const Values& in) {
      Values results = with_gradients({{1, 2}, {1, 1}, kSame, depthwise})(b, in);
      results.pop_back();
      const Value zero = b.scalar(DType::kFloat32, 0);
      for (Value& result : results)
        result = apply(b, Function::kMaximum, {apply(b, Function::kAdd, {result, in[3]}), zero});
      return results;
    };
    const Tensors inputs = {random({9, 40, 61, 6}), random({2, 3, 6, depthwise ? 1 : 6}),
                            random({9, 40, 31, 6}), random({6})};
    EXPECT_TRUE(agrees(inputs, recipe, kSumTolerance)) << depthwise;
  }
}

TEST(Convolution, EmptyImagesGiveZeros) {
  EXPECT_TRUE(convolves({0, 4, 4, 3}, {3, 3, 3, 2}));
  EXPECT_TRUE(convolves({2, 2, 4, 3}, {3, 3, 3, 2}));
  EXPECT_TRUE(convolves({2, 0, 4, 3}, {1, 1, 3, 2}, {.paddings = {1, 1, 0, 0}}));
}

TEST(Convolution, NanAndInfinityReachOnlyTheirOwnTerms) {
  for (const int64_t channels : {5, 16}) {
    for (const bool depthwise : {false, true}) {
      const Shape images = {1, 6, 6, channels};
      const Tensors inputs = {random(images), random({3, 3, channels, depthwise ? 1 : channels}),
                              random(images)};
      inputs[0].data<float>()[channels + 2] = kNan;
      inputs[0].data<float>()[4] = inputs[0].data<float>()[11 * channels] = kInfinity;
      inputs[1].data<float>()[1] = kInfinity;
      inputs[2].data<float>()[35 * channels + 3] = -kInfinity;
      EXPECT_TRUE(agrees(inputs, with_gradients({.paddings = kSame, .depthwise = depthwise}), kSumTolerance));
    }
  }
}

TEST(Convolution, AnImageOfNanSpoilsOnlyItsOwnOutputs) {
  const Tensors inputs = {random({4, 12, 12, 8}), random({3, 3, 8, 8}), random({4, 6, 6, 8})};
  std::ranges::fill(inputs[0].values<float>().last(inputs[0].count() / 4), kNan);
  EXPECT_TRUE(agrees(inputs, with_gradients({{2, 2}, {1, 1}, kSame}), kSumTolerance));
}

TEST(Convolution, NanThatComesLastInEverySumIsKept) {
  const Tensors inputs = {random({1024, 1, 2, 320}), random({1, 2, 320, 64})};
  for (int64_t i = 639; i < inputs[0].count(); i += 640) inputs[0].data<float>()[i] = kNan;
  const MayLeaveGpu allowed;  // It would take too long to check them all there.
  EXPECT_TRUE(agrees(inputs, forward({})));
}

TEST(Convolution, RejectsShapesThatDoNotFit) {
  EXPECT_EQ(rejection({random({8, 32, 32, 3}), random({3, 3, 4, 16})}, forward({})),
            "convolve 'layer': the input [8,32,32,3] has 3 channels, but the filter [3,3,4,16] needs a "
            "multiple of 4");
  EXPECT_EQ(
      rejection({random({1, 2, 9, 3}), random({5, 5, 3, 1})}, forward({})),
      "convolve 'layer': the filter [5,5,3,1] reaches over 5 pixels, and does not fit the input [1,2,9,3]");
  EXPECT_EQ(rejection({random({1, 4, 4, 3}), random({3, 3, 3, 1}), random({1, 4, 4, 1})}, with_gradients({})),
            "convolve_to_input 'layer': the input [1,4,4,3] and the filter [3,3,3,1] give an output of "
            "[1,2,2,1], but its gradient is [1,4,4,1]");
}

}  // namespace
}  // namespace wootz::test

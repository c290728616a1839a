// Products with float16 operands, on the GPU.

#include <gmock/gmock.h>

#include "base/half.h"
#include "base/messages.h"
#include "engine/gpu_harness.h"
#include "ir/ops/convolution.h"
#include "ir/ops/matmul.h"
#include "passes/passes.h"
#include "runtime/computation.h"
#include "runtime/verdict.h"
#include "vulkan/kernels/tiling.h"

namespace wootz::test {
namespace {

using namespace ir;
using testing::AllOf;
using testing::HasSubstr;

const Precision kHalves = {.has_halves = true, .float32_layers = {"kept"}};

Value multiply(Builder& builder, const char* layer, Value a, Value b) {
  builder.set_source(layer);
  return builder.add(kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}

Values product(Builder& builder, const Values& in) { return {multiply(builder, "product", in[0], in[1])}; }

Values three_layers(Builder& builder, const Values& in) {
  const Value kept = multiply(builder, "kept", in[0], in[1]);
  return {multiply(builder, "last", multiply(builder, "middle", kept, in[1]), in[1])};
}

Graph fixed(const Tensors& inputs, const Recipe& recipe) {
  return runtime::optimized(passes::specialize(generic_graph(inputs, recipe), inputs), 0);
}

class Halves : public WithGpu {
 protected:
  void SetUp() override {
    WithGpu::SetUp();
    if (!IsSkipped() && !limits_.has_halves) GTEST_SKIP() << "the device has no float16";
  }

  // Operands in float32, or sums in float16, would be off by a hundred times the tolerance.
  static void check(const Tensors& inputs, const Recipe& recipe) {
    Tensors rounded;
    for (const Tensor& input : inputs) {
      for (float& value : rounded.emplace_back(input.clone()).values<float>())
        value = from_half(to_half(value));
    }
    const GpuRun run = run_on_gpu(fixed(inputs, recipe), inputs, kHalves);
    ASSERT_TRUE(run.outputs) << run.excuse;
    EXPECT_TRUE(
        near(run.outputs.value_or(inputs)[0], plainly(rounded, recipe)[0], {.of_largest = 16 * kEpsilon}));
  }

  static runtime::Computation computation(const Tensors& inputs) {
    return {testing::UnitTest::GetInstance()->current_test_info()->name(),
            generic_graph(inputs, three_layers),
            {},
            {.device = settings::Device::kGpu, .is_native = true, .precision = kHalves}};
  }

  const vulkan::Limits limits_ = gpu_limits().value_or(vulkan::Limits{});
};

TEST_F(Halves, AreTheOperandsAndNotTheSums) {
  // The largest tile, and those with the fewest and the most slices.
  for (const vulkan::Tile& tile : {vulkan::kTiles[0], vulkan::kTiles[4], vulkan::kTiles[8]}) {
    const GemmSizes sizes = {4 * limits_.cores, tile.rows - 1, tile.columns - 1, 2 * tile.depth - 1};
    EXPECT_TRUE(vulkan::choose_tiling(sizes, limits_).tile == tile);
    check({random({sizes.batch, sizes.m, sizes.k}), random({sizes.batch, sizes.k, sizes.n})}, product);
  }
  check({random({2, 9, 9, 8}), random({3, 3, 8, 12})}, [](Builder& builder, const Values& in) {
    return Values{builder.add(kConvolve, in, ConvolutionOptions{.paddings = {}}.attributes())};
  });
}

TEST_F(Halves, HoldTheirLargestNumberAndPassOnWhatIsNotFinite) {
  Tensors inputs = {random({4, 4}), random({4, 4}, 100, 200)};
  std::ranges::copy(std::array{65519.F, kInfinity, -kInfinity, kNan}, inputs[0].data<float>() + 3);
  check(inputs, product);
}

TEST_F(Halves, AreForHalfLayersOnADeviceThatHasThem) {
  const Graph graph = fixed({random({4, 4}), random({4, 4})}, three_layers);
  const auto half_layers = [&](bool has_halves, const Precision& precision) {
    return vulkan::make_plan(graph, passes::plan_memory(graph), {.has_halves = has_halves}, precision)
        .half_layers;
  };
  EXPECT_THAT(half_layers(true, kHalves), testing::ElementsAre("middle", "last"));
  EXPECT_THAT(half_layers(false, kHalves), testing::IsEmpty());
  EXPECT_THAT(half_layers(true, {}), testing::IsEmpty());
  EXPECT_NE(runtime::Verdict::key(graph, {}, kHalves), runtime::Verdict::key(graph, {}));
}

TEST_F(Halves, GiveWayToFloatsForEachCallThatOverflows) {
  const Tensors small = {random({4, 4}), random({4, 4}, 1, 2)};
  const Tensors large = {random({4, 4}, 2e4, 3e4), small[1]};
  runtime::Computation layers = computation(small);
  const Tensor in_halves = layers(small)[0];
  EXPECT_FALSE(near(in_halves, plainly(small, three_layers)[0], {.of_largest = 16 * kEpsilon}));
  EXPECT_EQ(messages::take(), "");

  EXPECT_TRUE(near(layers(large)[0], plainly(large, three_layers)[0], {.relative = 16 * kEpsilon}));
  EXPECT_TRUE(layers.was_on_gpu());
  EXPECT_THAT(messages::take(), AllOf(HasSubstr("the layer 'middle'"), HasSubstr("run again in float32")));
  EXPECT_TRUE(layers(small)[0] == in_halves);

  // Another layer, and no other warning.
  const Tensors later = {random({4, 4}, 4e3, 5e3), small[1]};
  EXPECT_TRUE(near(layers(later)[0], plainly(later, three_layers)[0], {.relative = 16 * kEpsilon}));
}

TEST_F(Halves, AreDroppedIfTheyFailTheFirstRunsCheck) {
  const Tensors tiny = {random({4, 4}, 1e-10, 2e-10), random({4, 4}, 1, 2)};
  runtime::Computation layers = computation(tiny);
  EXPECT_TRUE(near(layers(tiny)[0], plainly(tiny, three_layers)[0], {.relative = 16 * kEpsilon}));
  EXPECT_TRUE(layers.was_on_gpu());
  EXPECT_THAT(messages::take(), AllOf(HasSubstr("in float16 differ"), HasSubstr("goes on, in float32")));
}

}  // namespace
}  // namespace wootz::test

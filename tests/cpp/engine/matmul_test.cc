#include "ir/ops/matmul.h"

#include <cmath>

#include "engine/harness.h"
#include "ir/ops/layout.h"
#include "ir/ops/reduction.h"
#include "vulkan/kernels/tiling.h"

namespace wootz::test {
namespace {

using namespace ir;

Value product(Builder& builder, Value a, Value b, bool transpose_a = false, bool transpose_b = false) {
  return builder.add(kMatmul, {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

Values plain_product(Builder& builder, const Values& inputs) {
  return {product(builder, inputs[0], inputs[1])};
}

// k roundings, each of a partial sum of about √k / 3, add up like a random walk.
Tolerance tolerance_for(int64_t k) { return {.absolute = static_cast<double>(k + 1) * kEpsilon}; }

void check(const GemmSizes& sizes, bool a, bool b) {
  const auto [batch, m, n, k] = sizes;
  const auto recipe = [&](Builder& builder, const Values& in) {
    return Values{product(builder, in[0], in[1], a, b)};
  };
  EXPECT_TRUE(agrees({random(a ? Shape{batch, k, m} : Shape{batch, m, k}),
                      random(b ? Shape{batch, n, k} : Shape{batch, k, n})},
                     recipe, tolerance_for(k)))
      << text(Shape{batch, m, n, k}, a, b);
}

void check_all_transpositions(int64_t m, int64_t n, int64_t k) {
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) check({1, m, n, k}, a, b);
  }
}

TEST(Matmul, KnownAnswer) {
  const Tensors inputs = {Tensor::of<float>({2, 2}, {1, 2, 3, 4}), Tensor::of<float>({2, 1}, {10, 1})};
  EXPECT_TRUE(near(plainly(inputs, plain_product)[0], Tensor::of<float>({2, 1}, {12, 34})));
}

TEST(Matmul, EveryTileShape) {
  for (int64_t m = 0; m <= 9; ++m) {
    for (const int64_t n : {0, 1, 7, 16, 21, 33, 64, 77}) check_all_transpositions(m, n, (m + n) % 7);
  }
}

TEST(Matmul, BlocksAndThreads) {
  check_all_transpositions(131, 150, 270);
  check_all_transpositions(1, 2690, 45);
  for (const int64_t n : {48, 100, 150, 200, 330}) check_all_transpositions(1, n, 300);
  check_all_transpositions(33, 1200, 40);
  check_all_transpositions(1500, 3, 20);
  check_all_transpositions(9, 10, 9000);
}

TEST(Matmul, EveryTileOfTheGpu) {
  const vulkan::Limits limits = gpu_limits().value_or(vulkan::Limits{});
  for (const vulkan::Tile& tile : vulkan::kTiles) {
    if (tile.invocations() > limits.invocations) continue;
    // Read float by float, and in quads.
    for (const int64_t missing : {1, 4}) {
      const auto ragged = [&](int64_t size) { return size > missing ? size - missing : size; };
      const GemmSizes sizes = {4 * limits.cores, ragged(tile.rows), ragged(tile.columns),
                               ragged(2 * tile.depth)};
      EXPECT_TRUE(vulkan::choose_tiling(sizes, limits).tile == tile)
          << text(Shape{sizes.m, sizes.n, sizes.k});
      for (const bool turns : {false, true}) check(sizes, turns, turns);
    }
  }
  check({1, 1300, 260, 12}, false, false);  // Several bands of tiles.
}

TEST(Matmul, TheGpuSplitsOnlyDeepProductsWithFewTiles) {
  const vulkan::Limits limits = {.cores = 100};
  const vulkan::Tiling square = vulkan::choose_tiling({1, 4096, 4096, 4096}, limits);
  EXPECT_TRUE(square.tile == vulkan::kTiles[0]);
  EXPECT_EQ(square.parts, 1);
  EXPECT_EQ(vulkan::choose_tiling({1, 32, 10, 500}, limits).parts, 1);
  EXPECT_GT(vulkan::choose_tiling({1, 64, 64, 100000}, limits).parts, 10);
}

TEST(Matmul, BatchesBroadcast) {
  const std::vector<std::pair<Shape, Shape>> batches = {
      {{40}, {40}}, {{2}, {}}, {{}, {5}}, {{2, 1}, {3}}, {{0}, {1}}};
  for (const auto& [a, b] : batches) {
    EXPECT_TRUE(
        agrees({random(a + Shape{19, 30}), random(b + Shape{30, 41})}, plain_product, tolerance_for(30)))
        << text(a, b);
  }
}

TEST(Matmul, ZeroTimesInfinityIsNan) {
  const Tensors inputs = {Tensor::of<float>({2, 2}, {0, 1, 1, 1}),
                          Tensor::of<float>({2, 2}, {kInfinity, 1, 1, 1})};
  for (const Tensors& outputs : quickly(inputs, plain_product)) {
    EXPECT_TRUE(near(outputs[0], Tensor::of<float>({2, 2}, {kNan, 1, kInfinity, 2})));
  }
}

TEST(Matmul, RewritesKeepTheResult) {
  const auto recipe = [](Builder& b, const Values& in) {
    const Value turned = b.add(kTranspose, {in[0], b.indices({0, 2, 1})});
    return Values{b.add(kReduce, {product(b, turned, in[1]), b.index(0)},
                        {{"function", Function::kAdd}, {"keep_dims", false}})};
  };
  EXPECT_TRUE(agrees({random({6, 7, 5}), random({6, 7, 9})}, recipe, tolerance_for(42)));
}

TEST(Matmul, Mismatch) {
  EXPECT_EQ(rejection({random({2, 3}), random({4, 5})}, plain_product),
            "matmul 'layer': Matrix size-incompatible: the input [2,3] gives rows of 3, but the input [4,5] "
            "needs 4");
}

}  // namespace
}  // namespace wootz::test

// The products that the system's CBLAS takes.

#include "cpu/cblas.h"

#include <cstdlib>

#include "base/disk_cache.h"
#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "runtime/gpu.h"

namespace wootz::test {
namespace {

using namespace cpu::cblas;

class Cblas : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_usable(threads_)) GTEST_SKIP() << "there is no CBLAS: install OpenBLAS";
  }

  void TearDown() override { unsetenv("_WOOTZ_CBLAS"); }

  static cpu::MatrixProduct<float> product(int64_t m, int64_t n, int64_t k) {
    return {m, n, k, {nullptr, k, 1}, {nullptr, n, 1}, nullptr, n};
  }

  const int threads_ = ThreadPool::shared().size();
};

TEST_F(Cblas, MakesAGraphsProducts) {
  setenv("_WOOTZ_CBLAS", "always", 1);
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) {
      const auto recipe = [&](ir::Builder& builder, const ir::Values& in) {
        const ir::Value c = builder.add(ir::kMatmul, in, {{"transpose_a", a}, {"transpose_b", b}});
        return ir::Values{apply(builder, ir::Function::kNegate, {c})};
      };
      const Tensors inputs = {random(a ? Shape{2, 9, 101} : Shape{2, 101, 9}),
                              random(b ? Shape{a ? 2 : 1, 17, 9} : Shape{a ? 2 : 1, 9, 17})};
      EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 10 * kEpsilon})) << a << b;
    }
  }
}

TEST_F(Cblas, FollowsTheRememberedVerdictButNotUnderTheFixedRule) {
  const auto won = product(200, 2000, 2000);
  const auto lost = product(2000, 200, 2000);
  disk_cache::write(verdict_key(won, threads_), "faster");
  disk_cache::write(verdict_key(lost, threads_), "slower");
  EXPECT_TRUE(is_faster(won, threads_));
  EXPECT_TRUE(is_faster(product(250, 3000, 1500), threads_));
  EXPECT_FALSE(is_faster(lost, threads_));
  runtime::gpu::choose_by_rule(true);
  EXPECT_FALSE(is_faster(won, threads_));
  runtime::gpu::choose_by_rule(false);
}

TEST_F(Cblas, IsTimedOnLargeProductsOnly) {
  for (const auto& small : {product(512, 512, 512), product(32, 8192, 8192)}) {
    EXPECT_FALSE(is_faster(small, threads_));
    EXPECT_FALSE(disk_cache::read(verdict_key(small, threads_)));
  }
  const auto large = product(130, 130, 20000);
  const bool has_won = is_faster(large, threads_);
  EXPECT_EQ(disk_cache::read(verdict_key(large, threads_)), has_won ? "faster" : "slower");
}

}  // namespace
}  // namespace wootz::test

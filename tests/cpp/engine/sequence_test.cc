#include "ir/ops/sequence.h"

#include "engine/harness.h"

namespace wootz::test {
namespace {

using namespace ir;

Recipe every_scan(Function function) {
  return [=](Builder& b, const Values& in) {
    Values results;
    for (const bool exclusive : {false, true}) {
      for (const bool reverse : {false, true}) {
        results.push_back(b.add(kScan, {in[0], b.index(1)},
                                {{"function", function}, {"exclusive", exclusive}, {"reverse", reverse}}));
      }
    }
    return results;
  };
}

Recipe largest(int64_t count) {
  return [=](Builder& b, const Values& in) { return b.add_all(kTopK, {in[0], b.index(count)}); };
}

TEST(Sequence, KnownAnswers) {
  const Tensors scans = plainly({Tensor::of<int32_t>({1, 3}, {1, 2, 4})}, every_scan(Function::kAdd));
  EXPECT_TRUE(near(scans[0], Tensor::of<int32_t>({1, 3}, {1, 3, 7})));
  EXPECT_TRUE(near(scans[3], Tensor::of<int32_t>({1, 3}, {6, 4, 0})));
  EXPECT_TRUE(
      near(plainly({list<float>({-0.0F, 0, kNan, 5, -1})}, largest(4))[1], list<int32_t>({2, 3, 0, 1})));
}

TEST(Sequence, ScansOfEveryTypeAndWidth) {
  for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64}) {
    for (const Shape& shape : Shapes{{900, 40, 1}, {2, 9, 3}, {3, 40, 217}, {2, 1, 20}, {2, 0, 2}}) {
      for (const Function function : {Function::kAdd, Function::kMultiply}) {
        // A rounding at each step.
        EXPECT_TRUE(agrees({random(shape, 1, 4, dtype)}, every_scan(function), {.relative = 40 * kEpsilon}))
            << text(dtype, shape, function);
      }
    }
  }
}

TEST(Sequence, LongScans) {
  for (const Shape& shape : Shapes{{2, 301, 3}, {1, 20000, 1}}) {
    EXPECT_TRUE(agrees({random(shape, -4e18, 4e18, DType::kInt64)}, every_scan(Function::kAdd)))
        << text(shape);
    // Odd factors never wrap around to zero.
    const Tensor odd = random(shape, -4e18, 4e18, DType::kInt64);
    for (int64_t& value : odd.values<int64_t>()) value |= 1;
    EXPECT_TRUE(agrees({odd}, every_scan(Function::kMultiply))) << text(shape);
  }
}

TEST(Sequence, RankingOfLongRows) {
  for (const int64_t length : {1025, 20000}) {
    for (const int64_t count : {int64_t{3}, int64_t{1025}, length}) {
      EXPECT_TRUE(agrees({random({2, length}, -500, 500, DType::kInt32)}, largest(count)))
          << length << ' ' << count;
    }
  }
  EXPECT_TRUE(agrees({list<int32_t>({INT32_MIN, INT32_MAX, INT32_MIN})}, largest(3)));
}

TEST(Sequence, RankingWithTiesAndNan) {
  for (const int64_t count : {0, 1, 5, 60, 100}) {
    EXPECT_TRUE(agrees({random({50, 100}, -9, 9, DType::kInt32)}, largest(count))) << count;
    const Tensor floats = random({50, 100});
    const std::vector<float> special = {kNan, kInfinity, -kInfinity, 0, -0.0F};
    for (int64_t i = 0; i < floats.count(); i += 17) floats.data<float>()[i] = special[i % 5];
    EXPECT_TRUE(agrees({floats}, largest(count))) << count;
  }
}

}  // namespace
}  // namespace wootz::test

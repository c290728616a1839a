#include "ir/ops/indexing.h"

#include <cmath>

#include "base/philox.h"
#include "engine/harness.h"
#include "ir/ops/random.h"

namespace wootz::test {
namespace {

using namespace ir;

// The op on the inputs and one number.
Recipe with(const Op& op, int64_t number, const Attributes& attributes = {}) {
  return [=, &op](Builder& builder, Values operands) {
    operands.push_back(builder.index(number));
    return builder.add_all(op, operands, attributes);
  };
}

Recipe gathering(int64_t axis, int64_t batch_dims = 0) {
  return with(kGather, axis, {{"batch_dims", batch_dims}});
}

TEST(Indexing, KnownAnswers) {
  const Tensor table = Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(near(plainly({table, list<int32_t>({2, 0})}, gathering(1))[0],
                   Tensor::of<float>({2, 2}, {3, 1, 6, 4})));
  EXPECT_TRUE(near(plainly({table, list<int32_t>({2, 0})}, gathering(1, 1))[0], list<float>({3, 4})));
  EXPECT_TRUE(
      near(plainly({list<float>({1, 2, 4, 8}), list<int32_t>({2, -1, 0, 2})}, with(kSegmentSum, 3))[0],
           list<float>({4, 0, 9})));
  const Tensors hot = {list<int64_t>({1, -1, 5}), Tensor::of<float>({}, {7}), Tensor::of<float>({}, {0})};
  EXPECT_TRUE(
      near(plainly(hot, with(kOneHot, 2, {{"axis", -1}}))[0], Tensor::of<float>({3, 2}, {0, 7, 0, 0, 0, 0})));
  const auto stitching = [](Builder& builder, const Values& inputs) {
    return builder.add_all(kStitch, inputs);
  };
  EXPECT_TRUE(near(plainly({list<float>({1, 2, 3}), list<int32_t>({2, 0, 2})}, stitching)[0],
                   list<float>({2, 0, 3})));
}

TEST(Indexing, GatherOfEveryWidth) {
  for (const int64_t width : kSizes) {
    for (const DType dtype : {DType::kFloat32, DType::kBool}) {
      EXPECT_TRUE(
          agrees({random({50, width}, 0, 1, dtype), random({30, 70}, 0, 50, DType::kInt32)}, gathering(0)))
          << width;
    }
    EXPECT_TRUE(agrees({random({3, 4, 9, width}), random({3, 50}, 0, 9, DType::kInt64)}, gathering(2, 1)))
        << width;
  }
}

TEST(Indexing, SegmentSumsOfFewAndManySegments) {
  for (const int64_t width : {0, 1, 10, 31, 100}) {
    for (const auto& [count, segments] : {std::pair{0, 4}, {6000, 20}, {500, 9000}}) {
      // Whole numbers add up exactly, in any order.
      const Tensor values = random({count, width}, -9, 9);
      for (float& value : values.values<float>()) value = std::floor(value);
      EXPECT_TRUE(agrees({values, random({count}, -2, segments, DType::kInt32)}, with(kSegmentSum, segments)))
          << width << ' ' << count;
    }
  }
}

TEST(Indexing, SegmentSumsOfEveryTypeWithAFrequentId) {
  for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64}) {
    for (const int64_t count : {1, 32, 33, 1025, 20000}) {
      const Tensor ids = random({count}, -3000, 1000, DType::kInt64);
      for (int64_t& id : ids.values<int64_t>())
        id = id < -2900 ? id * (int64_t{1} << 32) : std::max<int64_t>(id, 0);
      const Tensor values =
          dtype == DType::kFloat32 ? random({count, 3}, -9, 9) : random({count, 3}, -2e9, 2e9, dtype);
      if (dtype == DType::kFloat32) {
        for (float& value : values.values<float>()) value = std::floor(value);
      }
      EXPECT_TRUE(agrees({values, ids}, with(kSegmentSum, 1000))) << dtype << ' ' << count;
    }
  }
}

TEST(Indexing, AWideIdIsNotCutToItsLowWord) {
  const Tensor ids = list<int64_t>({1, (int64_t{1} << 32) + 1});
  EXPECT_EQ(rejection({random({5, 2}), ids}, gathering(0)),
            "take 'layer': indices[1] = 4294967297 is not in [0, 5)");
  EXPECT_EQ(rejection({random({2}), ids}, with(kSegmentSum, 3)),
            "scatter_add 'layer': segment_ids[1] = 4294967297 is not in [0, 3)");
}

TEST(Indexing, BadIdsAreNamed) {
  EXPECT_EQ(rejection({random({5, 2}), Tensor::of<int64_t>({2, 2}, {0, 1, -1, 5})}, gathering(0)),
            "take 'layer': indices[1,0] = -1 is not in [0, 5)");
  EXPECT_EQ(rejection({random({2}), list<int32_t>({0, 3})}, with(kSegmentSum, 3)),
            "scatter_add 'layer': segment_ids[1] = 3 is not in [0, 3)");
}

TEST(Indexing, AGradientDoesNotStrayIntoAnotherItemOfTheBatch) {
  const auto pulling_back = [](Builder& builder, const Values& in) {
    return builder.add_all(kGatherGradient, {in[0], in[1], builder.indices({2, 3}), builder.index(1)},
                           {{"batch_dims", 1}});
  };
  EXPECT_TRUE(near(plainly({list<float>({5, 7}), list<int32_t>({2, 0})}, pulling_back)[0],
                   Tensor::of<float>({2, 3}, {0, 0, 5, 7, 0, 0})));
  EXPECT_EQ(rejection({random({2}), list<int32_t>({3, 0})}, pulling_back),
            "take 'layer': indices[0] = 3 is not in [0, 3)");
}

TEST(Random, PhiloxGivesThePublishedBlock) {
  // Random123's known answer for a key and a counter of zeros.
  EXPECT_EQ((Philox{0, {0, 0}}.block(0)), (Philox::Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
}

TEST(Random, VectorsDrawTheSameStream) {
  for (const int64_t count : {0, 1, 17, 64, 50001}) {
    const auto drawing = [&](Builder& builder, const Values& inputs) {
      Values operands = inputs.size() == 1 ? builder.add_all(kRandomKey, inputs) : inputs;
      operands.push_back(builder.indices({count}));
      return builder.add_all(kRandomUniform, operands);
    };
    EXPECT_TRUE(agrees({list<int32_t>({-5, 77})}, drawing)) << count;
    EXPECT_TRUE(agrees({list<int64_t>({INT64_MIN + 5, INT64_MAX - 77})}, drawing)) << count;
    // Counters that carry into their second word, and into their upper half.
    for (const uint64_t low : {uint64_t{UINT32_MAX} - 20, UINT64_MAX - 20}) {
      EXPECT_TRUE(agrees({list<uint64_t>({3}), list<uint64_t>({low, 9})}, drawing)) << count;
    }
  }
}

}  // namespace
}  // namespace wootz::test

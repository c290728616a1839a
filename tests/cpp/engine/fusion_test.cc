#include "engine/harness.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

constexpr Tolerance kSumTolerance = {.absolute = 16 * kEpsilon, .of_largest = 64 * kEpsilon};

// The kernels that make or read a tensor of at least `count` elements, and how many such tensors they write.
std::pair<int, int> large_passes(const Tensors& inputs, const Recipe& recipe, int64_t count) {
  const Graph graph = passes::optimize(passes::specialize(generic_graph(inputs, recipe), inputs),
                                       [](const char*, const Graph&) {});
  std::pair<int, int> found;
  for (const Node& node : graph.nodes()) {
    if (node.is(kInput) || node.is(kAlias)) continue;
    const auto written = std::ranges::count_if(
        node.results, [&](const Type& type) { return type.shape.value().count() >= count; });
    found.first +=
        written > 0 || std::ranges::any_of(node.operands, [&](Value x) { return graph.count(x) >= count; })
            ? 1
            : 0;
    found.second += static_cast<int>(written);
  }
  return found;
}

Value sum(Builder& b, Value x, const Dims& axes) {
  return b.add(kReduce, {x, b.indices(axes)}, {{"function", kAdd}, {"keep_dims", true}});
}

Value relu(Builder& b, Value x) { return apply(b, kMaximum, {x, b.scalar(DType::kFloat32, 0)}); }

// (x, the result's gradient) -> (the normalised x, two sums that its gradient needs, and a use of them).
Recipe norm_over(const Dims& axes) {
  return [=](Builder& b, const Values& in) {
    const auto mean = [&](Value x) { return b.add(kMean, {x, b.indices(axes)}, {{"keep_dims", true}}); };
    const Value centred = apply(b, kSubtract, {in[0], mean(in[0])});
    const Value spread =
        apply(b, kAdd, {mean(apply(b, kMultiply, {centred, centred})), b.scalar(DType::kFloat32, 1)});
    const Value explained = mean(apply(b, kMultiply, {in[1], in[0]}));
    return Values{apply(b, kDivide, {centred, spread}), apply(b, kSubtract,
                                                              {apply(b, kSubtract, {in[1], mean(in[1])}),
                                                               apply(b, kMultiply, {centred, explained})})};
  };
}

TEST(Fusion, NormsAgreeOverAnyAxes) {
  for (const Shape& shape :
       std::vector<Shape>{{3, 20, 30, 24}, {2, 9, 31, 37}, {5, 70, 60, 1}, {2, 3, 2, 2100}, {40, 5, 4, 3}}) {
    for (const Dims& axes : std::vector<Dims>{{0, 1, 2}, {1, 2}, {3}, {1, 2, 3}, {0, 1, 2, 3}, {1, 3}, {0}})
      EXPECT_TRUE(agrees({random(shape), random(shape)}, norm_over(axes), kSumTolerance))
          << text(shape, axes);
  }
}

TEST(Fusion, ANormWritesOnlyItsResults) {
  const Shape shape = {4, 16, 16, 24};
  for (const Dims& axes : std::vector<Dims>{{0, 1, 2}, {1, 2}, {3}}) {
    const auto [passes, written] =
        large_passes({random(shape), random(shape)}, norm_over(axes), shape.count());
    EXPECT_LE(passes, 5);
    EXPECT_EQ(written, 2);
  }
}

TEST(Fusion, SumsOfDifferentRhythmsShareAChain) {
  const auto recipe = [](Builder& b, const Values& in) {
    const Value x = apply(b, kMultiply, {in[0], in[0]});
    return Values{sum(b, x, {2}), sum(b, x, {0, 1}), sum(b, x, {1}), sum(b, x, {0, 1, 2}), sum(b, x, {0})};
  };
  for (const Shape& shape : std::vector<Shape>{{7, 100, 48}, {3, 2, 5}, {90, 30, 1}, {0, 4, 4}})
    EXPECT_TRUE(agrees({random(shape)}, recipe, kSumTolerance));
}

TEST(Fusion, WorkOnBroadcastsIsDoneBeforeThem) {
  const auto recipe = [](Builder& b, const Values& in) {
    const Value wide = b.add(kBroadcastTo, {in[0], b.indices({6, 50, 7})});
    const Value scaled = apply(b, kExp, {apply(b, kDivide, {wide, b.scalar(DType::kFloat32, 50)})});
    return Values{apply(b, kAdd, {scaled, in[1]})};
  };
  EXPECT_TRUE(agrees({random({6, 1, 7}), random({50, 1})}, recipe, {.absolute = 8 * kEpsilon}));
  const Tensors inputs = {random({6, 1, 7}), random({6, 1, 7})};
  EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 8 * kEpsilon}));
  const Graph graph = passes::optimize(passes::specialize(generic_graph(inputs, recipe), inputs),
                                       [](const char*, const Graph&) {});
  EXPECT_TRUE(graph
                  .producer(graph.producer(graph.outputs()[0]).is(kAlias)
                                ? graph.producer(graph.outputs()[0]).operands[0]
                                : graph.outputs()[0])
                  .is(kWindow));
}

// (table, rows, ids) -> the table after an update that reads the sums of the rows and of their squares.
Recipe sparse_update(int64_t segments) {
  return [=](Builder& b, const Values& in) {
    const auto spread = [&](Value rows) {
      return b.add(kSegmentSum, {rows, in[2], b.scalar(DType::kInt32, static_cast<double>(segments))});
    };
    const Value moved = apply(b, kAdd, {in[0], spread(in[1])});
    return Values{moved, apply(b, kSubtract, {moved, spread(apply(b, kMultiply, {in[1], in[1]}))})};
  };
}

TEST(Fusion, AChainMakesTheSparseSumsThatItReads) {
  for (const int64_t width : {1, 7, 16, 100, 1031}) {
    const int64_t segments = 70000 / width;
    for (const int64_t rows : {int64_t{1}, int64_t{50}, segments}) {
      const Tensor ids = random({rows}, -20, static_cast<double>(segments), DType::kInt64);
      for (int64_t i = 0; i < rows; i += 5) ids.values<int64_t>()[i] = i % 2 * (segments - 1);
      const Tensor values = random({rows, width}, -9, 9);
      for (float& value : values.values<float>()) value = std::floor(value);  // So the sums are exact.
      const Tensors inputs = {random({segments, width}), values, ids};
      EXPECT_TRUE(agrees(inputs, sparse_update(segments))) << width << ' ' << rows;
      if (rows < segments) {
        EXPECT_EQ(large_passes(inputs, sparse_update(segments), segments * width), std::pair(1, 2)) << width;
      }
    }
  }
}

TEST(Fusion, AChainNamesABadIdOfItsSums) {
  const Tensors inputs = {random({5000, 16}), random({2, 16}), list<int32_t>({0, 5000})};
  EXPECT_EQ(rejection(inputs, sparse_update(5000)),
            "scatter_add 'layer': segment_ids[1] = 5000 is not in [0, 5000)");
}

TEST(Fusion, ComparisonsInAChainKeepNanApart) {
  const Tensor x = list<float>({kNan, 1, -1, 0, kInfinity, 2, kNan, -0.0F, 3, 7, -kInfinity});
  const Tensor y = list<float>({1, kNan, -1, -0.0F, kInfinity, 1, kNan, 5, 4, 7, 0});
  for (const Function function : {kLess, kLessEqual, kEqual, kNotEqual}) {
    EXPECT_TRUE(agrees({x, y}, [&](Builder& b, const Values& in) {
      const Value negated = apply(b, kNegate, {in[0]});
      const Value holds = apply(b, function, {in[1], negated});
      const Value positive = apply(b, kLess, {b.scalar(DType::kFloat32, 0), in[0]});
      const Value either = apply(b, kOr, {holds, apply(b, function, {in[0], in[1]})});
      return Values{
          apply(b, kSelect, {either, negated, in[1]}),
          apply(b, kMultiply, {cast(b, apply(b, kAnd, {holds, positive}), DType::kFloat32), in[1]})};
    }));
  }
}

// Tensors large enough for heads and repeated ops. The numbers are small integers, so that every sum is exact
// and every comparison falls alike.
TEST(Fusion, RandomLargeGraphsKeepTheirResults) {
  for (int round = 0; round < 24; ++round) {
    const Dims choices = random({60}, 0, 1 << 20, DType::kInt32).indices();
    const int64_t channels = round % 2 == 0 ? 16 : 13;
    const auto recipe = [&](Builder& b, const Values& in) {
      const auto whole = [&](Value x) { return cast(b, x, DType::kFloat32); };
      const auto bounded = [&](Value x) {
        return apply(b, kMinimum,
                     {apply(b, kMaximum, {x, b.scalar(DType::kFloat32, -3)}), b.scalar(DType::kFloat32, 3)});
      };
      const std::vector<Dims> axes = {{0, 1}, {1}, {2}, {0, 1, 2}};
      Values pool = {whole(in[0]), whole(in[1])};
      Values sums;
      for (size_t i = 0; i < choices.size(); i += 4) {
        const Value x = pool[pool.size() - 1 - choices[i] % std::min<size_t>(pool.size(), 4)];
        const Value y = pool[choices[i + 1] % pool.size()];
        const auto total = [&] {
          return bounded(sums.emplace_back(sum(b, bounded(y), axes[choices[i + 2] % axes.size()])));
        };
        const std::vector<std::function<Value()>> options = {
            [&] {
              return apply(b, kSubtract, {x, total()});
            },
            [&] {
              return apply(b, kMultiply, {total(), x});
            },
            [&] { return apply(b, kNegate, {x}); },
            [&] {
              return apply(b, kAdd, {x, y});
            },
            [&] {
              return apply(b, kSelect, {apply(b, kLess, {x, b.scalar(DType::kFloat32, 1)}), x, y});
            },
            [&] {
              return apply(b, kMultiply, {x, whole(apply(b, kLessEqual, {y, total()}))});
            },
            [&] { return apply(b, kFloor, {x}); },
            [&] {
              return b.add(kMatmul, {bounded(x), whole(in[2])},
                           {{"transpose_a", false}, {"transpose_b", i % 8 == 0}});
            }};
        pool.push_back(options[choices[i + 3] % options.size()]());
      }
      sums.resize(sums.size() / 2);
      sums.insert(sums.end(), {pool.back(), pool[choices[0] % pool.size()]});
      return sums;
    };
    const auto integers = [](const Shape& shape) { return random(shape, -2, 3, DType::kInt32); };
    const Shape shape = {round % 3 == 0 ? 3 : 75, round % 3 == 0 ? 1700 : 68, channels};
    ASSERT_TRUE(agrees({integers(shape), integers(shape), integers({channels, channels})}, recipe,
                       {.relative = kEpsilon}))
        << round;
  }
}

TEST(Fusion, AProductGoesOnIntoItsChain) {
  using Product = std::function<Value(Builder&, Value, Value)>;
  const auto convolution = [](const ConvolutionOptions& options) -> Product {
    return [=](Builder& b, Value x, Value w) { return b.add(kConvolve, {x, w}, options.attributes()); };
  };
  const Product matmul = [](Builder& b, Value x, Value w) {
    return b.add(kMatmul, {x, w}, {{"transpose_a", false}, {"transpose_b", false}});
  };
  const std::vector<std::tuple<Product, Shape, Shape>> cases = {
      {convolution({.paddings = {}}), {3, 30, 31, 2}, {3, 3, 2, 26}},
      {convolution({.paddings = {}}), {3, 30, 31, 40}, {3, 3, 40, 43}},
      {convolution({.paddings = {}, .depthwise = true}), {3, 30, 31, 26}, {3, 3, 26, 1}},
      {convolution({.paddings = {}, .depthwise = true}), {3, 30, 31, 32}, {3, 3, 32, 1}},
      {matmul, {3, 30, 31, 5}, {5, 26}},
      {matmul, {3, 30, 31, 5}, {3, 30, 5, 26}}};
  for (const auto& entry : cases) {
    const Shape& weights = std::get<2>(entry);
    const int64_t channels = weights.back() == 1 ? weights[2] : weights.back();
    const Tensors inputs = {random(std::get<1>(entry)), random(weights), random({channels}),
                            random({3, 1, 1, channels})};
    const auto after = [&](const Recipe& rest) -> Recipe {
      return [&, rest](Builder& b, const Values& in) {
        return rest(b, {std::get<0>(entry)(b, in[0], in[1]), in[2], in[3]});
      };
    };
    const Recipe activated = after([](Builder& b, const Values& in) {
      return Values{relu(b, apply(b, kAdd, {in[0], in[1]}))};
    });
    const Recipe summed = after([](Builder& b, const Values& in) {
      return Values{sum(b, in[0], {0, 1, 2}), in[0]};
    });
    const Recipe by_image = after([](Builder& b, const Values& in) {
      const Value scaled = apply(b, kMultiply, {in[0], in[2]});
      return Values{scaled, apply(b, kSubtract, {scaled, in[0]})};
    });
    const Recipe only_sums = after([](Builder& b, const Values& in) {
      return Values{sum(b, relu(b, in[0]), {1, 2})};
    });
    EXPECT_TRUE(agrees(inputs, only_sums, kSumTolerance));
    for (const Recipe& recipe : {activated, summed, by_image}) {
      EXPECT_TRUE(agrees(inputs, recipe, kSumTolerance));
      EXPECT_EQ(large_passes(inputs, recipe, channels * 3 * 30 * 31).first, 1);
    }
  }
}

}  // namespace
}  // namespace wootz::test

#include "passes/passes.h"

#include <numeric>

#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"
#include "ir/ops/window.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

Graph optimized(const Tensors& inputs, const Recipe& recipe) {
  return passes::optimize(passes::specialize(generic_graph(inputs, recipe), inputs),
                          [](const char*, const Graph& graph) { verify(graph); });
}

// The names of the ops that do work, in order.
std::string kernels_of(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes()) {
    if (!node.is(kInput) && !node.is(kConstant) && !node.is(kAlias))
      names += text(names.empty() ? "" : " ", node.op->name);
  }
  return names;
}

Value sum(Builder& builder, Value x) {
  return builder.add(kReduce, {x, builder.index(0)}, {{"function", kAdd}, {"keep_dims", false}});
}

Value product(Builder& builder, Value a, Value b) {
  return builder.add(kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}

TEST(Passes, OnlyValuesThatFeedShapesAreStatic) {
  const Tensors inputs = {random({6}), random({2, 3}), list<int32_t>({1, 1})};
  const Graph graph = generic_graph(inputs, [](Builder& b, const Values& in) {
    const Value shape = apply(b, kMultiply, {b.add(kShapeOf, {in[1]}, {{"dtype", DType::kInt32}}), in[2]});
    return Values{b.add(kReshape, {in[0], shape})};
  });
  EXPECT_EQ(passes::find_static_inputs(graph), (std::vector{false, false, true}));
  EXPECT_EQ(text(passes::prune(passes::specialize(graph, inputs))),
            "%0: float32[6] = input dtype=0 shape=[6]\n"
            "%1: float32[2,3] = input dtype=0 shape=[2,3]\n"
            "%2: int32[2] = input dtype=1 shape=[2]\n"
            "%3: float32[2,3] = alias %0 shape=[2,3]  // layer\n"
            "return %3\n");
}

TEST(Passes, AnOptimizersUpdateIsOneKernel) {
  const auto update = [](Builder& b, const Values& in) {
    const Value decay = apply(b, kSubtract, {b.scalar(DType::kFloat32, 1), b.scalar(DType::kFloat32, 0.9)});
    const Value moment =
        apply(b, kAdd, {in[1], apply(b, kMultiply, {apply(b, kSubtract, {in[2], in[1]}), decay})});
    return Values{moment,
                  apply(b, kSubtract, {in[0], apply(b, kPow, {moment, b.scalar(DType::kFloat32, 2)})})};
  };
  const Tensors inputs = {random({9, 20}), random({9, 20}), random({9, 20})};
  const Graph graph = optimized(inputs, update);
  EXPECT_EQ(kernels_of(graph), "fused");
  EXPECT_EQ(text(graph).find("pow"), std::string::npos);
  EXPECT_TRUE(agrees(inputs, update));
}

TEST(Passes, FusionMakesNoCycleThroughAReduction) {
  const auto centre = [](Builder& b, const Values& in) {
    const Value y = apply(b, kNegate, {in[0]});
    return Values{apply(b, kSubtract, {y, sum(b, y)})};
  };
  const Tensors inputs = {random({100}, 0, 9, DType::kInt32)};
  EXPECT_EQ(kernels_of(optimized(inputs, centre)), "fused reduce_middle fused");
  EXPECT_TRUE(agrees(inputs, centre));
}

TEST(Passes, TwinsAreSharedAndDeadNodesDropped) {
  const Graph graph = optimized({random({5, 5})}, [](Builder& b, const Values& in) {
    apply(b, kFloorDivide, {b.index(1), b.index(0)});
    return Values{product(b, in[0], in[0]), product(b, in[0], in[0])};
  });
  EXPECT_EQ(kernels_of(graph), "gemm");
}

TEST(Passes, ASharedWeightsGradientIsOneProduct) {
  const Graph graph = optimized({random({6, 7, 5}), random({6, 7, 9})}, [](Builder& b, const Values& in) {
    return Values{sum(b, product(b, b.add(kTranspose, {in[0], b.indices({0, 2, 1})}), in[1]))};
  });
  EXPECT_EQ(kernels_of(graph), "gemm");
}

TEST(Passes, GradientsOfSlicesMergeUnlessTheyOverlap) {
  // The sum of [4,6,5] tensors, each with a part at [:, start:start + 2].
  const auto summing = [](const Dims& starts) {
    return [=](Builder& b, const Values& in) {
      Values terms;
      for (const int64_t start : starts) {
        terms.push_back(b.add(kStridedUnslice,
                              {in[terms.size()], b.indices({4, 6, 5}), b.indices({0, start}),
                               b.indices({4, start + 2}), b.indices({1, 1})},
                              {{"begin_mask", 0},
                               {"end_mask", 0},
                               {"ellipsis_mask", 0},
                               {"new_axis_mask", 0},
                               {"shrink_axis_mask", 0}}));
      }
      return Values{std::accumulate(terms.begin() + 1, terms.end(), terms[0], [&](Value x, Value y) {
        return apply(b, kAdd, {x, y});
      })};
    };
  };
  const Tensors parts = {random({4, 2, 5}), random({4, 2, 5}), random({4, 2, 5})};
  EXPECT_EQ(kernels_of(optimized(parts, summing({4, 0, 2}))), "embed");
  EXPECT_EQ(kernels_of(optimized(parts, summing({0, 4, 3}))), "embed embed fused");
  for (const Dims& starts : std::vector<Dims>{{4, 0, 2}, {0, 4, 3}, {1, 3}, {2, 2}})
    EXPECT_TRUE(agrees(parts, summing(starts)));
}

// The first input, which is whole, plus the second in each of these columns of a tensor of zeros.
Recipe adding_columns(const Dims& columns) {
  return [=](Builder& b, const Values& in) {
    const Shape shape = {3, *std::ranges::max_element(columns) + 1};
    Value total = in[0];
    for (const int64_t column : columns) {
      const Value term = b.add(
          kStridedUnslice,
          {in[1], b.indices(shape), b.indices({0, column}), b.indices({3, column + 1}), b.indices({1, 1})},
          {{"begin_mask", 0},
           {"end_mask", 0},
           {"ellipsis_mask", 0},
           {"new_axis_mask", 0},
           {"shrink_axis_mask", 0}});
      total = column % 3 == 0 ? apply(b, kAdd, {term, total}) : apply(b, kAdd, {total, term});
    }
    return Values{total};
  };
}

TEST(Passes, SlicesAreMergedAfterOtherTermsWithTheSameRounding) {
  const Tensors inputs = {random({3, 5}), random({3, 1})};
  EXPECT_EQ(kernels_of(optimized(inputs, adding_columns({4, 3, 2, 1, 0}))), "embed fused");
  EXPECT_EQ(kernels_of(optimized(inputs, adding_columns({0, 1, 2, 0, 3, 4}))), "embed embed fused");
  for (const Dims& columns : std::vector<Dims>{{4, 3, 2, 1, 0}, {0, 1, 2, 0, 3, 4}, {4, 4, 4, 1}})
    EXPECT_TRUE(agrees(inputs, adding_columns(columns)));
}

TEST(Passes, MergingSlicesTakesSpaceInProportionToTheirNumber) {
  constexpr int64_t kColumns = 500;
  Dims columns(kColumns, 0);
  std::iota(columns.begin(), columns.end(), 0);
  const Tensors inputs = {random({3, kColumns}), random({3, 1})};
  const Graph graph =
      passes::simplify(passes::specialize(generic_graph(inputs, adding_columns(columns)), inputs));
  int64_t operands = 0;
  for (const Node& node : graph.nodes()) operands += std::ssize(node.operands);
  EXPECT_LE(operands, 8 * kColumns);
  EXPECT_EQ(kernels_of(passes::prune(graph)), "embed elementwise");
}

TEST(Passes, ALongChainIsCutIntoPieces) {
  // Each piece reads what earlier ones made, and makes sums of its own values and of an input.
  const auto steps = [](Builder& b, const Values& in) {
    Values states = {in[0]};
    Values outputs = {sum(b, in[1])};
    for (int step = 0; step < 300; ++step) {
      const Value mixed = apply(b, kMaximum, {apply(b, kNegate, {states.back()}), states[step / 2]});
      states.push_back(apply(b, kSubtract, {mixed, in[step < 200 ? 0 : 1]}));
      if (step % 100 == 50) outputs.push_back(sum(b, states.back()));
    }
    outputs.push_back(states.back());
    return outputs;
  };
  // Small integers are added exactly, in any order.
  const Tensors inputs = {Tensor::of<float>({2, 3}, {1, -2, 3, 0, 5, -6}),
                          Tensor::of<float>({2, 3}, {2, 1, -1, 4, 0, 3})};
  EXPECT_EQ(kernels_of(optimized(inputs, steps)), "fused fused fused fused");
  EXPECT_TRUE(agrees(inputs, steps));
}

TEST(Passes, WorkOnEachSliceIsDoneOnceOnTheWhole) {
  // Dense and softmax on the slices of x that `order` names, put together again.
  const auto distributed = [](const Dims& order) {
    return [=](Builder& b, const Values& in) {
      const Values slices = b.add_all(kSplit, {in[0], b.indices({}), b.index(0)}, {{"parts", 6}});
      Values parts;
      for (const int64_t i : order) {
        parts.push_back(
            b.add(kSoftmax, {apply(b, kAdd, {product(b, slices[i], in[1]), in[2]})}, {{"log", false}}));
      }
      parts.push_back(b.index(0));
      return Values{b.add(kConcat, parts)};
    };
  };
  const Tensors inputs = {random({24, 7}), random({7, 5}), random({5})};
  EXPECT_EQ(kernels_of(optimized(inputs, distributed({0, 1, 2, 3, 4, 5}))), "gemm window fused softmax");
  for (const Dims& order :
       std::vector<Dims>{{0, 1, 2, 3, 4, 5}, {5, 1, 2, 3, 4, 0}, {0, 1, 2, 3, 4, 4}, {1, 2}})
    EXPECT_TRUE(agrees(inputs, distributed(order), {.relative = 16 * kEpsilon}));
}

// One random recipe on each slice of two tensors, which also uses a value that they share, and their first.
TEST(Passes, RerolledGraphsKeepTheirResults) {
  constexpr int kSlices = 5;
  for (int round = 0; round < 100; ++round) {
    const Dims choices = random({24}, 0, 1 << 20, DType::kInt32).indices();
    const auto recipe = [&](Builder& b, const Values& in) {
      const auto cut = [&](Value x) {
        return b.add_all(kSplit, {x, b.indices({}), b.index(0)}, {{"parts", kSlices}});
      };
      const Values left = cut(in[0]);
      const Values right = cut(in[1]);
      Values results;
      for (int slice = 0; slice < kSlices; ++slice) {
        Values pool = {left[slice], right[slice], in[2], left[0]};
        for (size_t i = 0; i < choices.size(); i += 3) {
          const Value x = pool[choices[i] % pool.size()];
          const Value y = pool[choices[i + 1] % pool.size()];
          const Value paddings = b.constant(Tensor::of<int64_t>({2, 2}, {1, 0, 0, 2}));
          const auto corner = [&](Value whole) {
            return b.add(kSlice, {whole, b.indices({0, 1}), b.indices({3, 3})});
          };
          const Values options = {
              apply(b, kSubtract, {x, sum(b, y)}),
              apply(b, kMaximum, {x, y}),
              b.add(kMatmul, {x, y}, {{"transpose_a", i % 2 == 0}, {"transpose_b", i % 9 == 0}}),
              b.add(kTranspose, {x, b.indices({1, 0})}),
              corner(b.add(kPad, {x, b.scalar(DType::kFloat32, 2), paddings})),
              corner(b.add(kConcat, {x, y, b.index(1)}))};
          pool.push_back(options[choices[i + 2] % options.size()]);
        }
        results.insert(results.end(), pool.end() - 3, pool.end());
      }
      return results;
    };
    ASSERT_TRUE(agrees({random({3 * kSlices, 3}), random({3 * kSlices, 3}), random({3, 3})}, recipe,
                       {.absolute = 16 * kEpsilon, .of_largest = 64 * kEpsilon}))
        << round;
  }
}

TEST(Passes, ALongChainNeedsTwoBuffers) {
  const Graph graph = optimized({random({16, 16})}, [](Builder& b, const Values& in) {
    Value x = in[0];
    for (int i = 0; i < 20000; ++i) x = product(b, x, in[0]);
    return Values{x};
  });
  EXPECT_EQ(passes::plan_memory(graph).arena_bytes, 2 * 16 * 16 * 4);
}

TEST(Passes, AChainWritesOverWhatItReadsLast) {
  const Tensors inputs = {random({64, 64})};
  const auto recipe = [](bool reads_again) -> Recipe {
    return [=](Builder& b, const Values& in) {
      const Value x = product(b, in[0], in[0]);
      const Value y = apply(b, Function::kTanh, {x});
      return Values{product(b, y, reads_again ? x : in[0])};
    };
  };
  for (const bool reads_again : {false, true}) {
    EXPECT_TRUE(agrees(inputs, recipe(reads_again), {.of_largest = 64 * kEpsilon}));
    EXPECT_EQ(passes::plan_memory(optimized(inputs, recipe(reads_again))).arena_bytes,
              (reads_again ? 2 : 1) * inputs[0].bytes());
  }
}

// Random graphs of ops that fuse, ops that do not, and aliases, with values that live for any span.
TEST(Passes, RandomGraphsKeepTheirResults) {
  for (int round = 0; round < 150; ++round) {
    const Dims choices = random({120}, 0, 1 << 20, DType::kInt32).indices();
    const auto recipe = [&](Builder& b, Values pool) {
      for (size_t i = 0; i < choices.size(); i += 3) {
        const Value x = pool[choices[i] % pool.size()];
        const Value y = pool[choices[i + 1] % pool.size()];
        const Value flat = b.add(kReshape, {x, b.indices({-1})});
        const Values options = {apply(b, kMaximum, {x, y}),
                                apply(b, kSubtract, {x, y}),
                                apply(b, kAdd, {x, y}),
                                apply(b, kMultiply, {x, y}),
                                apply(b, kSubtract,
                                      {x, b.add(kReduce, {y, b.indices(i % 2 == 0 ? Dims{0} : Dims{0, 1})},
                                                {{"function", kMinimum}, {"keep_dims", false}})}),
                                b.add(kTranspose, {x, b.indices({1, 0})}),
                                b.add(kReshape, {apply(b, kNegate, {flat}), b.indices({9, 9})})};
        pool.push_back(options[choices[i + 2] % options.size()]);
      }
      return Values(pool.end() - 6, pool.end());
    };
    const DType dtype = round % 3 == 0 ? DType::kInt32 : DType::kFloat32;
    ASSERT_TRUE(agrees({random({9, 9}, -2, 2, dtype), random({9, 9}, -2, 2, dtype)}, recipe)) << round;
  }
}

TEST(Verifier, RefusesForeignValues) {
  Builder builder(Graph::Kind::kGeneric);
  const Value x = builder.input({DType::kFloat32});
  EXPECT_THROW(apply(builder, kAdd, {x, Value{7, 0}}), Error);
  EXPECT_THROW(verify(std::move(builder).finish({Value{0, 1}})), Error);
}

}  // namespace
}  // namespace wootz::test

#include "ir/autodiff.h"

#include <gmock/gmock.h>

#include <random>

#include "engine/harness.h"
#include "ir/interpreter.h"
#include "ir/ops/attention.h"
#include "ir/ops/blocks.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/convolution.h"
#include "ir/ops/diagonals.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/ops/matmul.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/pooling.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"
#include "ir/ops/training.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;
using Formula = std::function<Terms(const Terms& x)>;

Recipe recipe_of(const Formula& formula) {
  return [formula](Builder& builder, const Values& inputs) {
    Terms x;
    for (const Value input : inputs) x.push_back({&builder, input});
    return formula(x).values();
  };
}

Terms gradients_of(const Terms& outputs, const Terms& cotangents, const Terms& inputs) {
  Terms gradients;
  for (const auto& found :
       differentiate(*inputs[0].builder, outputs.values(), cotangents.values(), inputs.values()))
    gradients.push_back(found ? Term{inputs[0].builder, *found} : filled_like(inputs[gradients.size()], 0));
  return gradients;
}

// From the formula's `count` inputs, and then a cotangent for each output, to the inputs' gradients.
Formula backward(const Formula& formula, size_t count) {
  return [=](const Terms& all) {
    const Terms x(all.begin(), all.begin() + static_cast<int>(count));
    return gradients_of(formula(x), Terms(all.begin() + static_cast<int>(count), all.end()), x);
  };
}

Formula slopes(const Formula& formula) {
  return [=](const Terms& x) {
    const Term y = formula(x)[0];
    return gradients_of(y, filled_like(y, 1), x);
  };
}

// Central differences are off by the square of the step, and by a float's rounding over the step.
constexpr float kStep = 1.0F / 256;
constexpr Tolerance kDifferences = {.absolute = 1e-3, .of_largest = 2e-3};

// Further than two steps from one another and from whole numbers, so that no difference spans a corner.
Tensors points_apart(const Shapes& shapes) {
  std::vector<float> points;
  for (int i = 30; i < 180; ++i) {
    if (std::abs(i - 100) > 1)
      points.insert(points.end(), {static_cast<float>(i) / 100, static_cast<float>(i) / -100});
  }
  std::ranges::shuffle(points, std::mt19937());
  Tensors tensors;
  size_t next = 0;
  for (const Shape& shape : shapes) {
    for (float& element : tensors.emplace_back(DType::kFloat32, shape).values<float>())
      element = points.at(next++);
  }
  return tensors;
}

// Holds the gradients to finite differences, and then, up to `orders`, the gradients' own.
testing::AssertionResult matches_at(const Tensors& inputs, const Formula& formula, int orders) {
  const Graph graph = passes::specialize(generic_graph(inputs, recipe_of(formula)), inputs);
  Tensors all = inputs;
  for (const Value output : graph.outputs()) all.push_back(random(graph.shape(output)));
  const auto objective = [&] {
    double sum = 0;
    const Tensors outputs = interpret(graph, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (int64_t j = 0; j < outputs[i].count(); ++j)
        sum += outputs[i].number(j) * all[inputs.size() + i].number(j);
    }
    return sum;
  };
  const Formula back = backward(formula, inputs.size());
  const Tensors gradients = plainly(all, recipe_of(back));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor differences(DType::kFloat32, inputs[i].shape());
    for (int64_t j = 0; j < differences.count(); ++j) {
      float& element = inputs[i].data<float>()[j];
      const float centre = std::exchange(element, element + kStep);
      const double above = objective();
      element = centre - kStep;
      differences.data<float>()[j] = static_cast<float>((above - objective()) / (2 * kStep));
      element = centre;
    }
    if (auto result = near(gradients[i], differences, kDifferences); !result)
      return result << ", by input " << i << " of " << inputs.size();
  }
  return orders > 1 ? matches_at(all, back, orders - 1) : testing::AssertionSuccess();
}

void check(int line, const Shapes& shapes, const Formula& formula, int orders = 2) {
  const testing::ScopedTrace trace(__FILE__, line, "");
  EXPECT_NO_THROW(EXPECT_TRUE(matches_at(points_apart(shapes), formula, orders)));
}

// The formula, on `x`, and then the shape of each input.
#define ROW(formula, ...) \
  check(__LINE__, Shapes{__VA_ARGS__}, [&](const Terms& x) -> Terms { return formula; })

Term ids(Term neighbour, const Shape& shape, const Dims& values) {
  return {neighbour.builder, neighbour.builder->constant(Tensor::of_indices(DType::kInt32, shape, values))};
}

// An op on the inputs, and then on some vectors of indices.
Term with(const Op& op, Terms x, const std::vector<Dims>& vectors, Attributes attributes = {}) {
  for (const Dims& vector : vectors) x.push_back(ids(x[0], {vector.rank()}, vector));
  return call(op, x, std::move(attributes));
}

Term contract(const std::string& equation, const Terms& x) {
  return call(kEinsum, x, {{"equation", equation}});
}

Attributes windows(Pooling pooling, const Dims& paddings) {
  return {{"pooling", pooling}, {"sizes", Dims{2, 3}}, {"strides", Dims{2, 2}}, {"paddings", paddings}};
}

TEST(Autodiff, Functions) {
  for (const Function function : {kExp, kExpm1, kTanh, kSigmoid, kSoftplus, kErf, kErfc, kSin, kCos, kAtan,
                                  kFloor, kCeil, kNegate, kAbs, kSign}) {
    SCOPED_TRACE(function);
    ROW(compute(function, x), {7});
  }
  for (const Function function : {kSqrt, kLog, kLog1p}) ROW(compute(function, compute(kAbs, x)), {7});
  for (int activation = 0; activation < kActivationCount; ++activation) {
    SCOPED_TRACE(activation);
    ROW(activate(static_cast<Activation>(activation), x[0] * 3.75), {17});
  }
  ROW(approximate_gelu(x[0]), {7});
  ROW(call(kApply, x, {{"function", kCast}, {"dtype", DType::kFloat32}}), {3});
  ROW(square(x[0]) * x[0] + x[0], {5});
}

TEST(Autodiff, Broadcasts) {
  for (const Shapes& pair :
       std::vector<Shapes>{{{3}, {3}}, {{2, 3}, {}}, {{2, 1, 3}, {4, 1}}, {{1}, {2, 2}}, {{0, 3}, {1, 3}}}) {
    for (const Function function : {kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum}) {
      SCOPED_TRACE(text(function, pair[0], pair[1]));
      ROW(compute(function, x), pair[0], pair[1]);
    }
    ROW(compute(kPow, {compute(kAbs, x[0]), x[1]}), pair[0], pair[1]);
    ROW(select(x[0] < x[1], x[0], square(x[1])), pair[0], pair[1]);
  }
  ROW(compute(kPow, {x[0], x[0].like(3)}), {5});
  ROW(call(kAddAlongLastAxis, x), {2, 2, 3}, {3});
  ROW(call(kSelectRows, {x[0] > 0, x[1], x[2]}), {5}, {5, 2}, {5, 2});
  ROW(with_shape_of(x[1], with_rank(x[0], 1)), {3}, {3});
}

TEST(Autodiff, Layout) {
  ROW(reshape(x[0], {3, -1}), {2, 3, 2});
  ROW(expand_dims(x[0], -1), {3});
  ROW(with(kSqueeze, x, {{}}), {1, 3, 1});
  ROW(with(kTranspose, x, {{-1, 0, 1}}), {2, 3, 4});
  ROW(with(kTranspose, x, {{}}), Shape{});
  ROW(with(kReverse, x, {{0, -1}}), {2, 2, 3});
  ROW(with(kBroadcastTo, x, {{2, 3, 4}}), {3, 1});
  ROW(with(kTile, x, {{2, 1, 3}}), {2, 3, 2});
  ROW(with(kTile, x, {{0, 2}}), {2, 3});
  ROW(call(kPad, {x[0], x[1], ids(x[0], {2, 2}, {1, 0, 2, 3})}), {2, 3}, {});
  ROW(concatenate(x, -2), {2, 1, 3}, {2, 0, 3}, {2, 2, 3});
  ROW(call_all(kSplit, {x[0], x[0].indices({1, -1, 2}), x[0].index(-1)}, {{"parts", 3}}), {2, 5});
  ROW(call_all(kSplit, {x[0], x[0].indices({}), x[0].index(0)}, {{"parts", 3}})[1], {3, 2});
  ROW(with(kSlice, x, {{1, 0, 1}, {-1, 2, 1}}), {3, 3, 3});
  const Attributes masks = {{"begin_mask", 8},
                            {"end_mask", 8},
                            {"ellipsis_mask", 2},
                            {"new_axis_mask", 4},
                            {"shrink_axis_mask", 1}};
  ROW(with(kStridedSlice, x, {{1, 0, 0, 0}, {2, 0, 0, 0}, {1, 1, 1, -2}}, masks), {2, 3, 5});
  ROW(call(kSpaceToBatch, {x[0], ids(x[0], {1}, {2}), ids(x[0], {1, 2}, {1, 2})}), {2, 3, 2});
  ROW(call(kSpaceToDepth, x, {{"block", 2}}), {1, 2, 4, 3});
  ROW(with(kBand, x, {{1}, {0}}), {2, 3, 4});
  ROW(call(kDiagonal, x), {2, 3, 4});
  ROW(call(kWithDiagonal, x), {2, 4, 3}, {2, 3});
}

TEST(Autodiff, Indexing) {
  const auto gather = [](Term table, Term picks, int axis, int batch_dims) {
    return call(kGather, {table, picks, table.index(axis)}, {{"batch_dims", batch_dims}});
  };
  for (const int axis : {0, 1, -1}) {
    ROW(gather(x[0], ids(x[0], {2, 2}, {2, 0, 2, 2}), axis, 0), {3, 4, 3});
    ROW(gather(x[0], ids(x[0], {}, {1}), axis, 0), {3, 4, 3});
    ROW(gather(x[0], ids(x[0], {0}, {}), axis, 0), {3, 0, 3});
  }
  ROW(gather(x[0], ids(x[0], {2, 3}, {1, 1, 0, 3, 2, 3}), 2, 1), {2, 3, 4, 2});
  ROW(with(kSegmentSum, x, {{2, -3, 0, 2}, {4}}), {4, 3});
  ROW(with(kGatherAt, x, {{1, 2}}), {2, 3, 2});
  ROW(call(kGatherAt, {x[0], ids(x[0], {3, 1}, {1, 0, 1})}), {2, 3});
  ROW(with(kScatterAt, x, {{1, 3, 1}, {4, 2}}), {3, 2});
  ROW(call(kOneHot, {ids(x[0], {3}, {2, -1, 0}), x[0], x[1], x[0].index(4)}, {{"axis", 0}}), {}, {});
  ROW(with(kStitch, x, {{3, 0, 3}}), {3, 2});
  ROW(call(kTopK, {x[0], x[0].index(2)}), {2, 3, 5});
  ROW(call(kTopK, {x[0], x[0].index(2)}), {5});
}

TEST(Autodiff, Reductions) {
  for (const bool keep_dims : {false, true}) {
    for (const Dims& axes : std::vector<Dims>{{}, {-1}, {0, 2}}) {
      for (const Function function : {kAdd, kMultiply, kMaximum, kMinimum}) {
        SCOPED_TRACE(text(function, axes));
        ROW(reduce(function, x[0], x[0].indices(axes), keep_dims), {2, 3, 2});
      }
      ROW(with(kMean, x, {axes}, {{"keep_dims", keep_dims}}), {2, 3, 2});
      ROW(with(kVariance, x, {axes}, {{"keep_dims", keep_dims}}), {2, 3, 2});
    }
  }
  ROW(with(kMean, x, {{1}}, {{"keep_dims", false}}), {0, 3});
  ROW(reduce(kAdd, x[0], x[0].index(0)), {0, 3});
  // Rows with no zero, one, and two.
  const Tensor with_zeros = Tensor::of<float>({3, 4}, {2, 1, -1, 3, 2, 0, -1, 3, 2, 0, 3, 0});
  EXPECT_TRUE(matches_at(
      {with_zeros}, [](const Terms& x) { return reduce(kMultiply, x[0], x[0].index(1)); }, 1));
  for (const int flags : {0, 1, 2, 3}) {
    for (const Function function : {kAdd, kMultiply}) {
      const Attributes scan = {{"function", function}, {"exclusive", flags % 2}, {"reverse", flags / 2}};
      ROW(with(kScan, x, {{1}}, scan), {2, 3, 2});
      EXPECT_TRUE(matches_at(
          {with_zeros}, [&](const Terms& x) { return with(kScan, x, {{1}}, scan); }, 1));
    }
  }
  for (const bool log : {false, true}) ROW(call(kSoftmax, x, {{"log", log}}), {2, 1, 5});
  ROW(call_all(kCrossEntropy, x), {3, 4}, {3, 4});
  ROW(with(kCrossEntropy, x, {{3, 0, 3}}), {3, 4});
}

TEST(Autodiff, Products) {
  for (const int flags : {0, 1, 2, 3}) {
    const Shape a = flags % 2 == 1 ? Shape{3, 2} : Shape{2, 3};
    const Shape b = flags / 2 == 1 ? Shape{4, 3} : Shape{3, 4};
    const Attributes turns = {{"transpose_a", flags % 2}, {"transpose_b", flags / 2}};
    ROW(call(kMatmul, x, turns), Shape{2} + a, b);
    ROW(call(kMatmul, x, turns), Shape{2, 1} + a, Shape{2} + b);
    ROW(call(kMatmul, x, turns), Shape{0} + a, b);
  }
  ROW(contract("bshd,bthd->bhts", x), {2, 3, 2, 2}, {2, 1, 2, 2});
  ROW(contract("...ij,jk->...ik", x), {2, 2, 3}, {3, 2});
  ROW(contract("...i,...i->...", x), {2, 1, 3}, {4, 3});
  ROW(contract("ij,kl->il", x), {2, 3}, {4, 2});
  ROW(contract("iij,j->i", x), {3, 3, 2}, {2});
  ROW(contract("ij,jk->ik", x), {0, 3}, {3, 2});
  ROW(contract("ii->", x), {3, 3});
  ROW(contract("i->ii", x), {3});
  ROW(contract("ijk->ki", x), {2, 3, 4});
}

TEST(Autodiff, Images) {
  ROW(call(kConvolve, x, ConvolutionOptions{{2, 1}, {1, 2}, {}}.attributes()), {1, 3, 4, 2}, {2, 2, 2, 3});
  ROW(call(kConvolve, x, ConvolutionOptions{.paddings = {1, 0, 0, 2}}.attributes()), {2, 2, 2, 4},
      {2, 1, 2, 2});
  ROW(call(kConvolve, x, ConvolutionOptions{.depthwise = true}.attributes()), {1, 3, 3, 2}, {2, 2, 2, 2});
  ROW(call(kConvolve, x, ConvolutionOptions{}.attributes()), {0, 3, 3, 2}, {1, 1, 2, 2});
  for (const Pooling pooling : {Pooling::kMaximum, Pooling::kAverage}) {
    ROW(call(kPool, x, windows(pooling, {})), {1, 3, 5, 2});
    ROW(call(kPool, x, windows(pooling, {1, 0, 0, 1})), {2, 3, 4, 1});
  }
  const Attributes maxima = windows(Pooling::kMaximum, {});
  ROW(call(kMaxPoolTangent, x, maxima), {1, 3, 5, 1}, {1, 3, 5, 1});
  for (const Interpolation interpolation : {Interpolation::kNearest, Interpolation::kBilinear})
    ROW(with(kResize, x, {{5, 2}}, {{"interpolation", interpolation}, {"alignment", Alignment::kCentres}}),
        {1, 3, 4, 2});
  for (const bool repeats_edge : {false, true})
    ROW(call(kMirrorPad, {x[0], ids(x[0], {2, 2}, {1, 2, 0, 2})}, {{"repeats_edge", repeats_edge}}), {3, 3});
}

TEST(Autodiff, Recurrent) {
  for (const Cell cell : {Cell::kSimple, Cell::kGru, Cell::kGruResetBefore, Cell::kLstm}) {
    const bool is_lstm = cell == Cell::kLstm;
    const RecurrentOptions options = {
        .cell = cell, .reverse = is_lstm, .sequences = cell != Cell::kGru, .keep_reserve = is_lstm};
    const auto layer = [&](Terms x) {
      x.insert(x.end(),
               {cast(ids(x[0], {2, 3}, {1, 0, 1, 1, 1, 0}), DType::kBool), absent(x[0]), absent(x[0])});
      const Terms results = call_all(kRecurrent, x, options.attributes());
      return is_lstm ? Terms{results[0], results[2]} : Terms{results[0], results[1]};
    };
    const int64_t columns = 2 * gates_of(cell);
    check(__LINE__,
          {{2, 3, 3},
           {3, columns},
           {2, columns},
           {columns},
           {columns},
           {2, 2},
           is_lstm ? Shape{2, 2} : Shape{0}},
          layer, 1);
  }
}

TEST(Autodiff, Phases) {
  ROW(call(kByPhase, {x[0] * x[1], square(x[1])}), {3}, {3});
  ROW(call(kAdjust, x), {3}, {2}, {2});
}

TEST(Autodiff, CornersAndTiesAreTensorFlows) {
  const auto slopes_at = [](const std::vector<float>& points, const Formula& formula) {
    const Tensor found = plainly({list(points)}, recipe_of(slopes(formula)))[0];
    return std::vector(found.data<float>(), found.data<float>() + found.count());
  };
  using testing::ElementsAre;
  EXPECT_THAT(slopes_at({-1, 0, 1}, [](const Terms& x) { return activate(Activation::kRelu, x[0]); }),
              ElementsAre(0, 0, 1));
  EXPECT_THAT(slopes_at({0, 1, 6}, [](const Terms& x) { return activate(Activation::kRelu6, x[0]); }),
              ElementsAre(0, 1, 0));
  EXPECT_THAT(slopes_at({200}, [](const Terms& x) { return activate(Activation::kElu, x[0]); }),
              ElementsAre(1));
  EXPECT_THAT(slopes_at({0},
                        [](const Terms& x) {
                          return compute(kMaximum, {x[0], x[0].like(0)});
                        }),
              ElementsAre(1));
  EXPECT_THAT(slopes_at({0},
                        [](const Terms& x) {
                          return compute(kMinimum, {x[0].like(0), x[0]});
                        }),
              ElementsAre(0));
  EXPECT_THAT(slopes_at({2, 1, 2}, [](const Terms& x) { return reduce(kMaximum, x[0], x[0].index(0)); }),
              ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(slopes_at({3}, [](const Terms& x) { return x[0] * call(kStopGradient, x); }), ElementsAre(3));
}

TEST(Autodiff, NamesAnOpWithNoGradientOnlyIfItIsOnTheWay) {
  Builder builder(Graph::Kind::kGeneric);
  const Term x = {&builder, builder.input({})};
  builder.set_source("rows");
  const auto through_list = [&](Term rows) {
    const Term any = x.index(-1);
    return call(kStack, {call(kUnstack, {rows, any}), any}, {{"dtype", DType::kFloat32}, {"length", -1}});
  };
  const Term barred = through_list(x);
  const Term passable = x * through_list(call(kStopGradient, x));
  EXPECT_TRUE(differentiate(builder, {passable.value}, {x.value}, {x.value})[0].has_value());
  EXPECT_THAT([&] { differentiate(builder, {barred.value}, {x.value}, {x.value}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("stack 'rows' has no gradient")));
}

TEST(Autodiff, TakesADeepGraphInWhichPathsDouble) {
  constexpr int kDepth = 50'000;
  Builder builder(Graph::Kind::kGeneric);
  const Term x = {&builder, builder.input({})};
  Term y = x;
  for (int i = 0; i < kDepth; ++i) y = y + y;
  EXPECT_TRUE(differentiate(builder, {y.value}, {x.value}, {x.value})[0].has_value());
  EXPECT_LT(builder.graph().size(), 8 * kDepth);
}

// The passes know these patterns from TensorFlow's gradients.
TEST(Autodiff, SpellsWhatThePassesFuse) {
  const auto optimized = [](const Shapes& shapes, const Formula& formula) {
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.push_back(random(shape));
    const Recipe recipe = recipe_of([&](const Terms& x) {
      const Term y = formula(x)[0];
      return gradients_of(y, square(y), Terms(x.begin() + 1, x.end()));
    });
    return passes::optimize(passes::specialize(generic_graph(inputs, recipe), inputs),
                            [](const char*, const Graph&) {});
  };
  const auto count = [](const Graph& graph, const Op& op) {
    return std::ranges::count(graph.nodes(), &op, &Node::op);
  };

  const Graph attention = optimized({{1}, {2, 8, 2, 4}, {2, 8, 2, 4}, {2, 8, 2, 4}}, [](const Terms& x) {
    return contract("bhts,bshd->bthd",
                    {call(kSoftmax, contract("bshd,bthd->bhts", {x[1], x[2]}), {{"log", false}}), x[3]});
  });
  EXPECT_EQ(count(attention, kAttention), 2);
  EXPECT_EQ(count(attention, kSoftmax), 0);

  const Graph block = optimized({{2, 9, 9, 3}, {2, 2, 3, 5}, {5}}, [](const Terms& x) {
    const Term y =
        activate(Activation::kRelu, call(kConvolve, {x[0], x[1]}, ConvolutionOptions{}.attributes()) + x[2]);
    return call(kPool, y, windows(Pooling::kMaximum, {}));
  });
  EXPECT_EQ(count(block, kConvolutionToInput), 0);
  const Node& to_filter = *std::ranges::find(block.nodes(), &kConvolutionToFilter, &Node::op);
  EXPECT_TRUE(block.producer(unaliased(block, to_filter.operands[1])).is(kMaxPoolGradient));

  const Graph dense = optimized({{3, 4, 5}, {5, 6}}, [](const Terms& x) {
    return call(kMatmul, x, {{"transpose_a", false}, {"transpose_b", false}});
  });
  EXPECT_EQ(count(dense, kReduceMiddle), 0);
}

}  // namespace
}  // namespace wootz::test

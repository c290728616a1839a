#include "ir/ops/attention.h"

#include "engine/harness.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/softmax.h"
#include "passes/passes.h"
#include "vulkan/plan.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

enum Input { kQueries, kKeys, kValues, kCotangent, kMask, kBias, kSeed };

struct Sizes {
  int64_t batch, heads, queries, keys, depth, value_depth;

  Tensors inputs() const {
    return {random({batch, queries, heads, depth}),
            random({batch, keys, heads, depth}),
            random({batch, keys, heads, value_depth}),
            random({batch, queries, heads, value_depth}),
            random({batch, 1, queries, keys}, 0, 1, DType::kBool),
            random({heads, queries, keys}),
            list<int32_t>({3, 4})};
  }
};

struct Options {
  bool masked = false, biased = false, capped = false, dropout = false;
  bool turns_scores = false;  // The first product gives [keys, queries].
  bool shows_weights = false;
  double scale = 0.7;
};

Value einsum(Builder& b, const char* equation, Value x, Value y) {
  return b.add(kEinsum, {x, y}, {{"equation", std::string(equation)}});
}

// Attention and its gradients, op by op.
Recipe plain_spelling(const Options& options) {
  return [=](Builder& b, const Values& in) {
    const auto number = [&](double value) { return b.scalar(DType::kFloat32, value); };
    const auto times = [&](Value x, Value y) { return apply(b, kMultiply, {x, y}); };
    const auto mask = [&](Value x, double other) {
      return options.masked ? apply(b, kSelect, {in[kMask], x, number(other)}) : x;
    };
    Value logits =
        einsum(b, options.turns_scores ? "btnh,bsnh->bnst" : "btnh,bsnh->bnts", in[kQueries], in[kKeys]);
    if (options.turns_scores) logits = b.add(kTranspose, {logits, b.indices({0, 1, 3, 2})});
    logits = times(logits, number(options.scale));
    const Value capped = apply(b, kTanh, {logits});
    if (options.capped) logits = capped;
    if (options.biased) logits = apply(b, kAdd, {logits, in[kBias]});
    const Value softmax = b.add(kSoftmax, {mask(logits, -1e9)}, {{"log", false}});
    const Values stream = b.add_all(kRandomKey, {in[kSeed]});
    const Value shape = b.add(kShapeOf, {softmax}, {{"dtype", DType::kInt32}});
    const Value kept =
        apply(b, kLessEqual, {number(0.2), b.add(kRandomUniform, {stream[0], stream[1], shape})});
    const auto drop = [&](Value x) {
      return options.dropout ? apply(b, kSelect, {kept, times(x, number(1.25)), number(0)}) : x;
    };
    const Value weights = drop(mask(softmax, 0));
    const Value output = einsum(b, "bnts,bsnh->btnh", weights, in[kValues]);

    const Value cotangent = apply(b, kAdd, {in[kCotangent], output});
    Value slope = mask(drop(einsum(b, "btnh,bsnh->bnts", cotangent, in[kValues])), 0);
    const Value mean =
        b.add(kReduce, {times(slope, softmax), b.index(-1)}, {{"function", kAdd}, {"keep_dims", true}});
    if (options.capped) {
      // Another order of the same terms, which the kernel has no shortcut for.
      slope = apply(b, kAdd, {times(slope, softmax), times(softmax, apply(b, kNegate, {mean}))});
      slope = times(slope, apply(b, kSubtract, {number(1), times(capped, capped)}));
    } else {
      slope = times(apply(b, kSubtract, {slope, mean}), softmax);
    }
    slope = times(mask(slope, 0), number(options.scale));
    // The keys' gradient comes with its depth first, so that it is written across the grain.
    Values results = {
        output, einsum(b, "bnts,bsnh->btnh", slope, in[kKeys]),
        b.add(kTranspose, {einsum(b, "btnh,bnts->bnhs", in[kQueries], slope), b.indices({0, 3, 1, 2})}),
        einsum(b, "bnts,btnh->bsnh", weights, cotangent)};
    if (options.shows_weights) results.push_back(weights);
    return results;
  };
}

Graph optimized(const Tensors& inputs, const Options& options) {
  return passes::optimize(passes::specialize(generic_graph(inputs, plain_spelling(options)), inputs),
                          [](const char*, const Graph&) {});
}

int64_t attention_nodes(const Graph& graph) {
  return std::ranges::count(graph.nodes(), &kAttention, &Node::op);
}

int64_t fused_dispatches(const Graph& graph) {
  const vulkan::Plan plan = vulkan::make_plan(graph, passes::plan_memory(graph), {});
  return std::ranges::count(plan.dispatches, "attention", &vulkan::Dispatch::shader);
}

// Each result is a sum of up to a few hundred terms, each a few roundings off.
constexpr Tolerance kTolerance = {.of_largest = 30 * kEpsilon};

const std::vector<Options> kOptions = {
    {},
    {.scale = -1.5},
    {.masked = true},
    {.biased = true, .dropout = true},
    {.masked = true, .biased = true, .capped = true, .dropout = true, .turns_scores = true},
};

TEST(Attention, AgreesWithItsPlainSpelling) {
  const std::vector<Sizes> all = {{2, 3, 5, 7, 4, 3},     {3, 2, 16, 16, 16, 16}, {1, 1, 150, 33, 8, 17},
                                  {1, 2, 41, 90, 30, 25}, {1, 2, 9, 531, 2, 2},   {14, 1, 4, 2, 5, 5}};
  for (const Sizes& sizes : all) {
    for (const Options& options : kOptions) {
      const Tensors inputs = sizes.inputs();
      const std::string where = text(inputs[kMask].shape(), " with options ", &options - kOptions.data());
      const Graph graph = optimized(inputs, options);
      EXPECT_EQ(attention_nodes(graph), 2) << where;
      EXPECT_EQ(fused_dispatches(graph), 2) << where;
      EXPECT_TRUE(agrees(inputs, plain_spelling(options), kTolerance)) << where;
    }
  }
}

TEST(Attention, DeepHeadsAndLongRows) {
  const Options options = {.masked = true, .dropout = true, .scale = 0.2};
  // The last has rows that no workgroup of a GPU can hold.
  for (const Sizes& sizes :
       {Sizes{1, 2, 40, 200, 72, 36}, Sizes{1, 1, 9, 1024, 4, 4}, Sizes{1, 1, 5, 1025, 4, 4}}) {
    const Tensors inputs = sizes.inputs();
    EXPECT_EQ(fused_dispatches(optimized(inputs, options)), sizes.keys <= 1024 ? 2 : 0);
    EXPECT_TRUE(agrees(inputs, plain_spelling(options), kTolerance)) << sizes.keys;
  }
}

TEST(Attention, AnyWorkMayLieBetweenTheProducts) {
  const Tensors inputs = {random({3, 9, 5}), random({3, 14, 5}), random({3, 9, 1}, 1, 2),
                          random({9, 14}, 0, 1, DType::kBool)};
  for (const Function function : {kExp, kSin}) {
    const auto recipe = [&](Builder& b, const Values& in) {
      const auto number = [&](double value) { return b.scalar(DType::kFloat32, value); };
      const Value scores = einsum(b, "bth,bsh->bts", in[0], in[1]);
      const Value clipped = apply(b, kMinimum, {apply(b, kMaximum, {scores, number(-0.5)}), number(0.5)});
      const Value logits = apply(b, kDivide, {apply(b, function, {clipped}), in[2]});
      const Value softmax = b.add(kSoftmax, {logits}, {{"log", false}});
      const Value is_low = apply(b, kLess, {clipped, number(0.5)});
      const Value is_top = apply(b, kAnd, {apply(b, kNot, {is_low}), in[3]});
      const Value has_top = b.add(kReduce, {is_top, b.index(-1)}, {{"function", kOr}, {"keep_dims", true}});
      const Value is_inside = cast(b, apply(b, kAdd, {clipped, number(0.5)}), DType::kBool);
      const Value gate = cast(b, apply(b, kOr, {has_top, is_inside}), DType::kFloat32);
      return Values{einsum(b, "bts,bsh->bth", apply(b, kSubtract, {gate, softmax}), in[1])};
    };
    const Graph graph = passes::optimize(passes::specialize(generic_graph(inputs, recipe), inputs),
                                         [](const char*, const Graph&) {});
    EXPECT_EQ(attention_nodes(graph), 1);
    EXPECT_EQ(fused_dispatches(graph), function == kExp ? 1 : 0);
    EXPECT_TRUE(agrees(inputs, recipe, kTolerance)) << function;
  }
}

TEST(Attention, TheScoresAreNeverInMemory) {
  const Tensors inputs = Sizes{2, 4, 256, 256, 8, 8}.inputs();
  for (const Options& options : kOptions) {
    const Graph graph = optimized(inputs, options);
    // Just the output's cotangent. So no operand is copied to put its axes in order, either.
    EXPECT_LE(passes::plan_memory(graph).arena_bytes, inputs[kCotangent].bytes() + 4 * kAlignment);
  }
}

TEST(Attention, WeightsThatAreAlsoAResultAreComputedOnce) {
  const Tensors inputs = Sizes{2, 3, 5, 7, 4, 3}.inputs();
  const Options options = {.masked = true, .dropout = true, .shows_weights = true};
  EXPECT_EQ(attention_nodes(optimized(inputs, options)), 0);
  EXPECT_TRUE(agrees(inputs, plain_spelling(options), kTolerance));
}

TEST(Attention, DegenerateSizes) {
  const std::vector<Sizes> all = {{0, 2, 5, 5, 3, 3}, {2, 2, 1, 5, 3, 3}, {2, 2, 5, 1, 3, 3},
                                  {2, 2, 5, 0, 3, 3}, {2, 2, 5, 5, 0, 3}, {2, 2, 5, 5, 3, 0},
                                  {2, 2, 5, 5, 1, 1}};
  for (const Sizes& sizes : all) {
    EXPECT_TRUE(agrees(sizes.inputs(), plain_spelling(kOptions.back()), {.absolute = 30 * kEpsilon}));
  }
}

TEST(Attention, NanAndInfinityGoWhereTheyDoInThePlainSpelling) {
  for (const float special : {kNan, kInfinity, -kInfinity}) {
    for (const Input input : {kQueries, kKeys, kValues, kBias}) {
      const Tensors inputs = Sizes{2, 2, 6, 11, 4, 4}.inputs();
      inputs[input].data<float>()[21] = special;
      for (const Options& options : {Options{}, Options{.masked = true, .biased = true}}) {
        EXPECT_TRUE(agrees(inputs, plain_spelling(options), kTolerance)) << special << " in input " << input;
      }
    }
  }
}

TEST(Einsum, KnownAnswers) {
  const Tensors inputs = {Tensor::of<float>({2, 2}, {1, 2, 3, 4}), list<float>({10, 1})};
  const auto recipe = [](Builder& b, const Values& in) {
    return Values{einsum(b, "ij,j->i", in[0], in[1]), einsum(b, "ii,i->", in[0], in[1]),
                  einsum(b, "...j,k->kk...", in[0], in[1])};
  };
  const Tensors outputs = plainly(inputs, recipe);
  EXPECT_TRUE(near(outputs[0], list<float>({12, 34})));
  EXPECT_TRUE(near(outputs[1], Tensor::of<float>({}, {14})));
  EXPECT_TRUE(near(outputs[2], Tensor::of<float>({2, 2, 2}, {30, 70, 0, 0, 0, 0, 3, 7})));
}

TEST(Einsum, CopiesNothingIfAProductCanReadItsOperandsInPlace) {
  const Tensors inputs = {random({2, 3, 4}), random({2, 3, 4})};
  for (const char* equation : {"abc,abd->cd", "abc,abd->dc", "abc,adc->adb", "abc,dec->deab"}) {
    const auto recipe = [&](Builder& b, const Values& in) {
      return Values{einsum(b, equation, in[0], in[1])};
    };
    const Graph graph = passes::specialize(generic_graph(inputs, recipe), inputs);
    EXPECT_EQ(std::ranges::count(graph.nodes(), &kWindow, &Node::op), 0) << equation;
  }
}

}  // namespace
}  // namespace wootz::test

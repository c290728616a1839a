// Ops and layers. tests/python/native holds the values and gradients of each one to TensorFlow's.

#include <cmath>
#include <numeric>

#include "api/support.h"

namespace wootz::test {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::Pointwise;
using Floats = std::vector<float>;

constexpr int64_t kAny = WOOTZ_ANY;

WOOTZ_ON_BOTH_DEVICES(Layers);

Floats result(const Value& x, const Value& y, const Tensor& input, wootz_device device = WOOTZ_CPU) {
  return Model({x}, {y}, device).predict({input})[0].to_vector();
}

TEST_P(Layers, OpsAndTheirGradients) {
  const Value x = Graph().input("x", {kAny, 3});
  const Value y = sum(pad(slice(x, 1, -1, INT64_MIN, -2), {0, 1}, {0, 0}, 10) * cumsum(x, 1), {1});
  const Tensors found =
      Model({x}, {y, gradients(y, {x})[0]}, GetParam()).predict({Tensor({2, 3}, {1, 2, 3, 0, -1, 4})});
  // y = 10 a + c (a + b) + a (a + b + c)
  EXPECT_THAT(found[0].to_vector(), ElementsAre(25, -4));
  EXPECT_THAT(found[1].to_vector(), ElementsAre(20, 4, 4, 17, 4, -1));
}

TEST_P(Layers, ConvolutionAndPooling) {
  const Value x = Graph().input("x", {kAny, kAny, 1});
  Model model({x}, {pool(WOOTZ_MAX, conv(x, 1, 3, WOOTZ_RELU, {.padding = WOOTZ_SYMMETRIC}))}, GetParam());
  model.set_weight("conv/kernel", Tensor({3, 1, 1}, {1, 0, -2}));
  EXPECT_THAT(model.predict({Tensor({1, 6, 1}, {5, 1, 1, 3, 9, 2})})[0].to_vector(), ElementsAre(3, 0, 9));
}

TEST_P(Layers, DropoutAndBatchNormKnowThePhase) {
  const Graph graph;
  const Value x = graph.input("x", {kAny, 1});
  const Value kept = dropout(x, 0.25) * graph.weight("scale", Tensor({}, {1}));
  Model dropping({x}, {kept}, GetParam());
  dropping.compile({x}, kept * kept, sgd(0));
  const Tensor ones({10'000, 1}, Floats(10'000, 1));
  EXPECT_EQ(dropping.evaluate({ones}), 1);
  // Three in four become 4/3. The mean of the squares has a deviation of 0.008.
  const float first = dropping.train({ones});
  EXPECT_NEAR(first, 4.0 / 3, 0.04);
  EXPECT_NE(dropping.train({ones}), first);

  const Value y = batch_norm(x, "norm", 0.5, 0);
  Model norm({x}, {y}, GetParam());
  norm.compile({x}, y * y, sgd(0));
  const Tensor batch({2, 1}, {1, 7});
  EXPECT_NEAR(norm.train({batch}), 1, 1e-6);
  EXPECT_EQ(norm.weight("norm/moving_mean").item(), 2);
  EXPECT_EQ(norm.weight("norm/moving_variance").item(), 5);
  EXPECT_NEAR(norm.evaluate({batch}), (1.0 + 25) / 2 / 5, 1e-6);
}

TEST(RecurrentLayer, DropsOnlyInTraining) {
  for (const RecurrentOptions& options :
       {RecurrentOptions{.dropout = 0.5}, RecurrentOptions{.recurrent_dropout = 0.5}}) {
    const auto model_with = [](const RecurrentOptions& chosen) {
      const Value x = Graph().input("x", {kAny, 4, 3});
      const Value y = gru(x, 5, chosen);
      Model model({x}, {y}, WOOTZ_CPU);
      model.compile({x}, y * y, sgd(0));
      return model;
    };
    const Tensors batch = {numbers({8, 4, 3})};
    const float plain = model_with({}).evaluate(batch);
    EXPECT_EQ(model_with(options).evaluate(batch), plain);
    EXPECT_GT(std::abs(model_with(options).train(batch) - plain), 1e-5);
  }
}

TEST(Ops, RandomDrawsHaveTheirMomentsAndDiffer) {
  const Value like = Graph().input("like", {kAny});
  const Value uniform = random(WOOTZ_UNIFORM, like);
  const Value normal = random(WOOTZ_NORMAL, like);
  Values moments = {uniform, uniform * uniform, normal, normal * normal, normal * random(WOOTZ_NORMAL, like)};
  for (Value& moment : moments) moment = mean(moment, {}, true);
  EXPECT_THAT(result(like, concat(moments, 0), Tensor::zeros({100'001})),
              Pointwise(FloatNear(0.02F), Floats{0.5, 1.0F / 3, 0, 1, 0}));
}

TEST(Weights, StartAsInKerasAndFollowFromTheSeedAndTheName) {
  const auto model_of = [](uint64_t seed, bool has_another) {
    const Value x = Graph(seed).input("x", {kAny, kAny, 40});
    if (has_another) dense(x, 3, WOOTZ_LINEAR, "another");
    return Model({x}, {dense(lstm(x, 6), 2)}, WOOTZ_CPU);
  };
  const Model model = model_of(1, false);
  const Floats kernel = model.weight("lstm/kernel").to_vector();
  EXPECT_EQ(model_of(1, true).weight("lstm/kernel").to_vector(), kernel);
  EXPECT_NE(model_of(2, false).weight("lstm/kernel").to_vector(), kernel);
  EXPECT_NEAR(std::ranges::max(kernel), std::sqrt(6.0 / (40 + 24)), 0.005);
  EXPECT_NEAR(std::ranges::min(kernel), -std::sqrt(6.0 / (40 + 24)), 0.005);
  EXPECT_THAT(model.weight("dense/bias").to_vector(), Each(0));
  Floats bias(24);
  std::fill_n(bias.begin() + 6, 6, 1);
  EXPECT_EQ(model.weight("lstm/bias").to_vector(), bias);

  const Floats rows = model.weight("lstm/recurrent_kernel").to_vector();
  EXPECT_LT(std::ranges::max(rows), 0.8);
  for (int i = 0; i < 6; ++i) {
    for (int j = 0; j < 6; ++j)
      EXPECT_NEAR(std::inner_product(&rows[24 * i], &rows[24 * i] + 24, &rows[24 * j], 0.0), i == j ? 1 : 0,
                  1e-5);
  }
}

TEST(Shapes, KeepWhatIsNotFixed) {
  const Graph graph;
  const Value images = graph.input("images", {kAny, 9, kAny, 4});
  const Value steps = graph.input("steps", {kAny, kAny, 4});
  EXPECT_THAT(conv(images, 2, 3, WOOTZ_RELU, {.strides = 2, .padding = WOOTZ_SYMMETRIC}).shape(),
              ElementsAre(kAny, 5, kAny, 2));
  EXPECT_THAT(conv(images, 2, 3, WOOTZ_RELU, {2, WOOTZ_SYMMETRIC, 1, 2, true, true}).shape(),
              ElementsAre(kAny, 17, kAny, 2));
  EXPECT_THAT(group_norm(images, 2).shape(), ElementsAre(kAny, 9, kAny, 4));
  EXPECT_THAT(reshape(images, {WOOTZ_KEEP, kAny, 2}).shape(), ElementsAre(kAny, kAny, 2));
  EXPECT_THAT(broadcast(mean(steps, {2}, true), {2, kAny, kAny, 3}).shape(), ElementsAre(2, kAny, kAny, 3));
  EXPECT_THAT(attention(steps, 2, 3, {.causal = true}).shape(), ElementsAre(kAny, kAny, 4));
  EXPECT_THAT(recurrent(WOOTZ_LSTM, steps, 3, {.direction = WOOTZ_BIDIRECTIONAL}).c.shape(),
              ElementsAre(kAny, 6));
}

#define EXPECT_REFUSAL(expression, part) EXPECT_THAT(failure([&] { (void)(expression); }), HasSubstr(part))

TEST(BadArguments, OfOps) {
  const Graph graph;
  const Value x = graph.input("x", {kAny, 3});
  const Value wide = graph.input("wide", {kAny, 4});
  const Value ids = graph.input("ids", {kAny}, WOOTZ_INT32);
  EXPECT_REFUSAL(x + wide, "wootz_binary: 'a' (float32 [?,3]) and 'b' (float32 [?,4]) do not broadcast");
  EXPECT_REFUSAL(x + ids, "'a' (float32 [?,3]) and 'b' (int32 [?]) must have one type");
  EXPECT_REFUSAL(x + Value(), "'b' must not be NULL");
  EXPECT_REFUSAL(x + Graph().input("x", {3}), "'b' belongs to another graph");
  EXPECT_REFUSAL(unary(static_cast<wootz_unary_op>(99), x), "'op' is 99");
  EXPECT_REFUSAL(activate(x, static_cast<wootz_activation>(-1)), "'activation' is -1");
  EXPECT_REFUSAL(ids / ids, "'a' (int32 [?]) must be float32");
  EXPECT_REFUSAL(where(x, x, x), "'condition' (float32 [?,3]) must be bool");
  EXPECT_REFUSAL(cast(x, WOOTZ_FLOAT64), "'dtype' is float64");
  EXPECT_REFUSAL(matmul(x, wide), "must have as many columns as 'b' (float32 [?,4]) has rows");
  EXPECT_REFUSAL(einsum("ij,ij", x, x), "must be letters and an arrow");
  EXPECT_REFUSAL(einsum("ij,ij->i", x, wide), "must have size 3");
  EXPECT_REFUSAL(einsum("ij,jk,kl->il", x, x), "must have one term for 'a'");
  EXPECT_REFUSAL(sum(x, {1, -1}), "names axis 1 twice");
  EXPECT_REFUSAL(argmax(x, 2), "'x' (float32 [?,3]) has no axis 2");
  EXPECT_REFUSAL(reshape(x, {WOOTZ_KEEP, 4}), "does not have as many elements");
  EXPECT_REFUSAL(reshape(x, {kAny, kAny}), "only one size may be -1");
  EXPECT_REFUSAL(reshape(x, {1, 3, WOOTZ_KEEP}), "has none to keep");
  EXPECT_REFUSAL(reshape(x, Dims(9, 1)), "'shape' has 9 entries");
  EXPECT_REFUSAL(transpose(x, {0}), "must name each axis");
  EXPECT_REFUSAL(broadcast(x, {kAny, 6}), "does not broadcast");
  EXPECT_REFUSAL(concat({x, wide}, 0), "'parts[1]' (float32 [?,4]) may differ only on axis 0");
  EXPECT_REFUSAL(concat({}, 0), "at least one value");
  EXPECT_REFUSAL(slice(x, 1, 0, 2, 0), "'step' must not be 0");
  EXPECT_REFUSAL(pad(x, {0, -1}, {0, 0}), "'before' is [0,-1]");
  EXPECT_REFUSAL(pad(ids, {1}, {1}, 1e30), "'fill' is 1e+30");
  EXPECT_REFUSAL(gather(x, x), "'ids' (float32 [?,3]) must be int32 or int64");
  EXPECT_REFUSAL(one_hot(ids, 0), "'classes' is 0");
  EXPECT_REFUSAL(resize(x, 2, 2), "must be [batch, height, width, channels]");
  EXPECT_REFUSAL(resize(reshape(x, {kAny, 1, 1, 3}), 1 << 23, 2), "must be in [1, 2^16]");
  EXPECT_REFUSAL(gradients(x, {ids}), "'xs[0]' (int32 [?]) must be float32");
  EXPECT_THAT(message(wootz_unary(WOOTZ_ABS, x.get(), nullptr)), HasSubstr("'y' must not be NULL"));
}

TEST(BadArguments, TargetsOfAnotherBatchSizeDoNotBroadcast) {
  const Graph graph;
  const Value x = graph.input("x", {kAny, 3});
  const Value targets = graph.input("targets", {kAny, 3});
  for (const wootz_loss_kind kind : {WOOTZ_HUBER, WOOTZ_CROSS_ENTROPY}) {
    const Model model({x, targets}, {loss(kind, x, targets)}, WOOTZ_CPU);
    EXPECT_REFUSAL(model.predict({numbers({2, 3}), numbers({1, 3})}),
                   "'targets': the shapes [1,3] and [2,3] must be equal");
  }
}

TEST(BadArguments, OfLayers) {
  const Graph graph;
  const Value x = graph.input("x", {kAny, 5, 3});
  const Value free = graph.input("free", {kAny, kAny});
  const Value ids = graph.input("ids", {kAny}, WOOTZ_INT64);
  EXPECT_REFUSAL(dense(free, 2), "axis 1 of 'x' (float32 [?,?]) must have a fixed size");
  EXPECT_REFUSAL(dense(x, 0), "'units' is 0");
  EXPECT_REFUSAL(embedding(x, 5, 2), "must be int32 or int64");
  EXPECT_REFUSAL(dropout(x, 1), "'rate' is 1, but must be in [0, 1)");
  EXPECT_REFUSAL(batch_norm(x, "", NAN), "'momentum' is nan");
  EXPECT_REFUSAL(layer_norm(x, "", -1), "'epsilon' is -1");
  EXPECT_REFUSAL(group_norm(x, 2, "again"), "'groups' is 2, but must divide the channels");
  EXPECT_REFUSAL(conv(free, 2, 3), "must be [batch, steps, channels] or [batch, height, width, channels]");
  EXPECT_REFUSAL(conv(x, 2, 6), "the window reaches over 6, but axis 1 of 'x' (float32 [?,5,3]) is shorter");
  EXPECT_REFUSAL(conv(x, 2, 3, WOOTZ_RELU, {.strides = 0}), "'strides' is 0");
  EXPECT_REFUSAL(conv(x, 2, 3, WOOTZ_RELU, {.groups = 3}), "must divide both the 2 filters and the channels");
  EXPECT_REFUSAL(pool(WOOTZ_SUM, x), "'reduction' must be the maximum or the mean");
  EXPECT_REFUSAL(attention(x, 1, 2, {.mask = ids > 0}), "must be [batch, context's steps], which is [?,5]");
  EXPECT_REFUSAL(lstm(x, 2, {.mask = free}), "'mask' (float32 [?,?]) must be bool");
  EXPECT_REFUSAL(lstm(x, 2, {.h = free}), "'first.h' (float32 [?,?]) must be [batch, units], which is [?,2]");
  EXPECT_REFUSAL(gru(x, 2, {.c = free}), "only an LSTM has that state");
  EXPECT_REFUSAL(loss(WOOTZ_SQUARED_ERROR, dense(flatten(x), 1), cast(ids, WOOTZ_FLOAT32)),
                 "'targets' (float32 [?]) must be of the shape of 'predictions', which is [?,1]");
  EXPECT_REFUSAL(loss(WOOTZ_CROSS_ENTROPY, x, ids), "must be an id for each row");
  wootz_value* y = x.get();
  EXPECT_THAT(message(wootz_conv(nullptr, x.get(), nullptr, &y)), HasSubstr("'options' must not be NULL"));
  EXPECT_EQ(y, nullptr);

  // A layer that failed has left its name free.
  dense(x, 2, WOOTZ_LINEAR, "again");
  EXPECT_REFUSAL(dense(x, 2, WOOTZ_LINEAR, "again"), "the name 'again' is taken");
}

}  // namespace
}  // namespace wootz::test

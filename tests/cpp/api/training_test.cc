#include <thread>

#include "api/support.h"

namespace wootz::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

WOOTZ_ON_BOTH_DEVICES(Training);

// A classifier with each sort of state: weights, moving averages, slots, draws and a schedule.
Model classifier(wootz_device device) {
  const Graph graph(7);
  const Value x = graph.input("x", {WOOTZ_ANY, 4});
  const Value labels = graph.input("labels", {WOOTZ_ANY}, WOOTZ_INT32);
  const Value hidden = dropout(relu(batch_norm(dense(x, 8), "norm", 0.9)), 0.1);
  const Value logits = dense(hidden, 2);
  Model model({x}, {logits}, device);
  Optimizer optimizer = adamw(0.05);
  optimizer.schedule = WOOTZ_COSINE_DECAY;
  optimizer.decay_steps = 100;
  optimizer.decay_factor = 0.1;
  optimizer.clip_norm = 1;
  model.compile({x, labels}, loss(WOOTZ_CROSS_ENTROPY, logits, labels), optimizer);
  return model;
}

Tensors batch(unsigned seed) {
  const Tensor x = numbers({32, 4}, seed + 1);
  std::vector<int32_t> labels(32);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = x.data()[4 * i] > x.data()[4 * i + 1] ? 1 : 0;
  return {x, Tensor({32}, labels)};
}

float train(Model& model, int steps) {
  float last = 0;
  for (int i = 0; i < steps; ++i) last = model.train(batch(model.steps()));
  return last;
}

std::map<std::string, std::vector<float>> weights_of(const Model& model) {
  std::map<std::string, std::vector<float>> weights;
  for (const Info& info : model.list(WOOTZ_WEIGHTS)) weights[info.name] = model.weight(info.name).to_vector();
  return weights;
}

// The changes of a weight whose gradient is always `slope`.
std::vector<float> changes(const Optimizer& optimizer, int steps, float slope = 1) {
  const Graph graph;
  const Value w = graph.weight("w", Tensor::zeros({}));
  Model model({}, {w}, WOOTZ_CPU);
  model.compile({}, w * slope, optimizer);
  std::vector<float> found;
  for (int i = 0; i < steps; ++i) {
    const float before = model.weight("w").item();
    model.train({});
    found.push_back(before - model.weight("w").item());
  }
  return found;
}

auto are_near(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-5), expected); }

TEST_P(Training, Learns) {
  Model model = classifier(GetParam());
  EXPECT_GT(model.evaluate(batch(1000)), 0.5);
  train(model, 60);
  EXPECT_EQ(model.device(), GetParam());
  EXPECT_EQ(model.steps(), 60);
  EXPECT_LT(model.evaluate(batch(1000)), 0.2);
}

TEST_P(Training, ResumesBitForBit) {
  Model straight = classifier(GetParam());
  Model stopped = classifier(GetParam());
  const TemporaryFile file;
  train(stopped, 5);
  stopped.predict({batch(0)[0]});
  stopped.save(file.path, true);
  Model resumed = Model::load(file.path, GetParam());
  EXPECT_EQ(train(resumed, 5), train(straight, 10));
  EXPECT_EQ(weights_of(resumed), weights_of(straight));

  stopped.save(file.path);
  EXPECT_THAT(failure([&] { Model::load(file.path).train(batch(0)); }),
              HasSubstr("saved with its optimizer"));
}

// Apple's forums: trained weights never come back from the GPU.
TEST_P(Training, HasCurrentWeightsAtAnyTime) {
  Model model = classifier(GetParam());
  Model twin = classifier(WOOTZ_CPU);
  for (int round = 0; round < 3; ++round) {
    train(model, 4);
    train(twin, 4);
    const std::vector<float> trained = model.weight("dense_2/kernel").to_vector();
    EXPECT_THAT(trained, Pointwise(FloatNear(1e-3), twin.weight("dense_2/kernel").to_vector()));
    for (Model* each : {&model, &twin}) each->set_weight("dense_2/kernel", numbers({8, 2}, round + 1));
  }
}

TEST_P(Training, IsSeenByAModelOnTheOtherDevice) {
  const Graph graph;
  const Value w = graph.weight("w", Tensor::zeros({2000}));
  Model trainer({}, {w}, GetParam());
  const Model reader({}, {max(w)}, WOOTZ_CPU);
  trainer.compile({}, sum(w), sgd(1));
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < 4; ++i) trainer.train({});
    EXPECT_EQ(reader.predict({})[0].item(), -4 * round);
    trainer.train({});
    EXPECT_EQ(trainer.predict({})[0].data()[5], -4 * round - 1);
    trainer.set_weight("w", Tensor({2000}, std::vector<float>(2000, -4.0F * static_cast<float>(round))));
  }
}

TEST_P(Training, LosesNothingToABadBatch) {
  Model model = classifier(GetParam());
  Model twin = classifier(GetParam());
  train(model, 3);
  const Tensors bad = batch(0);
  bad[1].data<int32_t>()[9] = 2;
  EXPECT_THAT(failure([&] { model.train(bad); }), HasSubstr("[9]"));
  EXPECT_THAT(failure([&] { model.train({numbers({31, 4}), bad[1]}); }), HasSubstr("31"));
  EXPECT_THAT(failure([&] { model.train({bad[0]}); }), HasSubstr("('x', 'labels'), not 1"));
  EXPECT_THAT(failure([&] {
                model.train({Tensor::zeros({0, 4}), Tensor::zeros({0}, WOOTZ_INT32)});
              }),
              HasSubstr("must not be empty"));
  EXPECT_EQ(train(model, 3), train(twin, 6));
}

TEST_P(Training, LeavesFrozenLayersAlone) {
  Model model = classifier(GetParam());
  train(model, 2);
  const auto changed_by_training = [&] {
    auto before = weights_of(model);
    train(model, 2);
    std::vector<std::string> names;
    for (const auto& [name, values] : weights_of(model)) {
      if (values != before[name]) names.push_back(name);
    }
    return names;
  };
  model.freeze("dense");
  model.freeze("norm");
  EXPECT_THAT(changed_by_training(), ElementsAre("dense_2/bias", "dense_2/kernel"));
  model.freeze();
  EXPECT_THAT(failure([&] { train(model, 1); }), HasSubstr("nothing to train"));
  model.freeze("", false);
  EXPECT_EQ(changed_by_training().size(), 8);
}

TEST(Trainers, AFrozenBatchNormUsesItsAverages) {
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 1});
  const Value y = batch_norm(x, "norm", 0.5, 1e-9) + graph.weight("shift", Tensor::zeros({}));
  Model model({x}, {y}, WOOTZ_CPU);
  model.compile({x}, y, sgd(0));
  const Tensor data({2, 1}, {2, 6});
  EXPECT_NEAR(model.train({data}), 0, 1e-6);
  EXPECT_THAT(model.weight("norm/moving_mean").to_vector(), are_near({2}));
  model.freeze("norm");
  EXPECT_NEAR(model.train({data}), 2 / std::sqrt(2.5), 1e-5);
}

TEST(Trainers, BuildsOnALoadedModel) {
  const TemporaryFile file;
  classifier(WOOTZ_CPU).save(file.path);
  Model model = Model::load(file.path, WOOTZ_CPU);
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 4});
  const Value labels = graph.input("labels", {WOOTZ_ANY}, WOOTZ_INT32);
  const Value logits = model.call({x}, "base")[0] * graph.weight("temperature", Tensor({}, {1}));
  model.compile({x, labels}, loss(WOOTZ_CROSS_ENTROPY, logits, labels), rmsprop(0.03));
  train(model, 60);
  EXPECT_LT(model.evaluate(batch(1000)), 0.2);
  EXPECT_NE(model.weight("temperature").item(), 1);
  for (const bool with_optimizer : {false, true}) {
    model.save(file.path, with_optimizer);
    EXPECT_EQ(weights_of(Model::load(file.path)).size(), with_optimizer ? 9 : 8);
  }
}

TEST(Trainers, KeepsAWeightThatIsSetDuringAStep) {
  const Graph graph;
  const Value w = graph.weight("w", Tensor::zeros({}));
  Model model({}, {w}, WOOTZ_CPU);
  model.compile({}, w, sgd(1e-3));
  std::atomic<bool> is_done = false;
  std::thread trainer([&] {
    while (!is_done) model.train({});
  });
  for (int i = 1; i <= 300; ++i) {
    model.set_weight("w", Tensor({}, {1000.0F * static_cast<float>(i)}));
    std::this_thread::yield();
    EXPECT_GT(model.weight("w").item(), 1000 * i - 999);
  }
  is_done = true;
  trainer.join();
}

TEST(Optimizers, FollowTheirSchedules) {
  const auto rates = [](wootz_schedule schedule) {
    Optimizer optimizer = sgd(1);
    optimizer.schedule = schedule;
    optimizer.warmup_steps = 2;
    optimizer.decay_steps = 3;
    optimizer.decay_factor = 0.125;
    return changes(optimizer, 7);
  };
  EXPECT_THAT(rates(WOOTZ_EXPONENTIAL_DECAY), are_near({0, 0.5, 1, 0.5, 0.25, 0.125, 0.0625}));
  EXPECT_THAT(rates(WOOTZ_STAIRCASE_DECAY), are_near({0, 0.5, 1, 1, 1, 0.125, 0.125}));
  EXPECT_THAT(rates(WOOTZ_LINEAR_DECAY), are_near({0, 0.5, 1, 17.0 / 24, 10.0 / 24, 0.125, 0.125}));
  EXPECT_THAT(rates(WOOTZ_COSINE_DECAY), are_near({0, 0.5, 1, 0.78125, 0.34375, 0.125, 0.125}));
}

TEST(Optimizers, Clip) {
  Optimizer optimizer = sgd(1);
  optimizer.clip_value = 3;
  EXPECT_THAT(changes(optimizer, 1, -10), are_near({-3}));
  optimizer.clip_norm = 2;
  EXPECT_THAT(changes(optimizer, 1, 10), are_near({2}));
  EXPECT_THAT(changes(optimizer, 1, 1.5), are_near({1.5}));
  EXPECT_THAT(changes(optimizer, 1, 0), are_near({0}));
}

TEST(Optimizers, TakeANewRateAndRefuseNonsense) {
  Model model = classifier(WOOTZ_CPU);
  model.set_learning_rate(0);
  const std::vector<float> before = model.weight("dense/kernel").to_vector();
  train(model, 2);
  EXPECT_EQ(model.weight("dense/kernel").to_vector(), before);
  EXPECT_THAT(failure([&] { model.set_learning_rate(NAN); }), HasSubstr("'learning_rate' is nan"));

  const auto refusal = [](const auto& spoil) {
    Optimizer optimizer = adam();
    spoil(optimizer);
    return failure([&] { changes(optimizer, 1); });
  };
  EXPECT_THAT(refusal([](Optimizer& it) { it.momentum = 1; }),
              HasSubstr("'momentum' is 1, but must be in [0, 1)"));
  EXPECT_THAT(refusal([](Optimizer& it) { it.epsilon = 0; }), HasSubstr("'epsilon' is 0"));
  EXPECT_THAT(refusal([](Optimizer& it) { it.nesterov = true; }), HasSubstr("SGD only"));
  EXPECT_THAT(refusal([](Optimizer& it) { it.schedule = WOOTZ_LINEAR_DECAY; }),
              HasSubstr("'decay_steps' is 0"));
  EXPECT_THAT(refusal([](Optimizer& it) { it.method = wootz_method{4}; }),
              HasSubstr("'optimizer->method' is 4"));

  const Graph other;
  EXPECT_THAT(failure([&] { model.compile({}, other.weight("w", numbers({1})), sgd()); }),
              HasSubstr("none of the model's weights"));
}

}  // namespace
}  // namespace wootz::test

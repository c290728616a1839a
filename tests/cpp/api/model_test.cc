// Graphs, and models that predict.

#include <set>
#include <thread>

#include "api/support.h"

namespace wootz::test {
namespace {

using testing::AllOf;

WOOTZ_ON_BOTH_DEVICES(Prediction);

Model scaler(wootz_device device) {
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 2});
  return {{x}, {x * graph.weight("scale", Tensor({2}, {2, 3}))}, device};
}

TEST_P(Prediction, TakesAnyBatchAndFollowsItsWeights) {
  Model model = scaler(GetParam());
  EXPECT_EQ(model.device(), WOOTZ_AUTO);
  for (int repeat = 0; repeat < 3; ++repeat)
    EXPECT_THAT(model.predict({Tensor({1, 2}, {1, 10})})[0].to_vector(), ElementsAre(2, 30));
  EXPECT_EQ(model.device(), GetParam());
  const Tensor scale({2}, {-1, 1});
  model.set_weight("scale", scale);
  scale.data()[0] = 7;
  model.weight("scale").data()[1] = 7;
  EXPECT_THAT(model.predict({Tensor({2, 2}, {1, 2, 3, 4})})[0].to_vector(), ElementsAre(-1, 2, -3, 4));
  EXPECT_THAT(model.predict({Tensor::zeros({0, 2})})[0].shape(), ElementsAre(0, 2));
}

TEST_P(Prediction, SeesWhatTheCallerWritesToItsBuffersAndOutputs) {
  const Model model = scaler(GetParam());
  std::vector<float> buffer = {0, 1, 1};
  const Tensor x = Tensor::wrap({1, 2}, buffer.data() + 1);
  for (const float first : {1.0F, 2.0F, 3.0F}) {
    buffer[1] = first;
    const Tensor y = model.predict({x})[0];
    EXPECT_THAT(y.to_vector(), ElementsAre(2 * first, 3));
    y.data()[1] = 100;
    EXPECT_THAT(model.predict({y})[0].to_vector(), ElementsAre(4 * first, 300));
  }
}

TEST_P(Prediction, GivesOutputsThatShareNoMemory) {
  const Graph graph;
  const Value x = graph.input("x", {1});
  const Value twice = x + x;
  const Model model({x},
                    {x, graph.weight("w", Tensor({1}, {5})), graph.constant(Tensor({1}, {7})), twice, twice},
                    GetParam());
  const Tensor one({1}, {1});
  for (int repeat = 0; repeat < 2; ++repeat) {
    std::vector<float> seen;
    for (const Tensor& output : model.predict({one})) seen.push_back(std::exchange(*output.data(), -1.0F));
    EXPECT_THAT(seen, ElementsAre(1, 5, 7, 2, 2));
  }
}

TEST_P(Prediction, NeverDrawsTheSameTwice) {
  const Graph graph;
  const Value x = graph.input("x", {});
  const Values draws = {random(WOOTZ_UNIFORM, x), random(WOOTZ_UNIFORM, x)};
  const Model inner({x}, draws);
  const Values first = inner.call({x});
  const Values second = inner.call({x});
  std::set<float> seen;
  for (int copy = 0; copy < 2; ++copy) {
    const Model model({x}, {draws[0], draws[1], first[0], first[1], second[0], second[1]}, GetParam());
    for (int run = 0; run < 2; ++run) {
      for (const Tensor& draw : model.predict({Tensor::zeros({})})) seen.insert(draw.item());
    }
  }
  EXPECT_EQ(seen.size(), 24);
}

TEST_P(Prediction, RunsInTheBackgroundPastItsHandles) {
  Future future = scaler(GetParam()).predict_async({Tensor({1, 2}, {1, 1})});
  EXPECT_THAT(scaler(WOOTZ_CPU).predict({Tensor({1, 2}, {2, 2})})[0].to_vector(), ElementsAre(4, 6));
  EXPECT_THAT(future.wait()[0].to_vector(), ElementsAre(2, 3));
  EXPECT_TRUE(future.is_ready());
  EXPECT_THAT(failure([&] { future.wait(); }), HasSubstr("given its outputs already"));
  const Future dropped = scaler(GetParam()).predict_async({numbers({9, 2})});
}

TEST_P(Prediction, ReportsBadDataAlsoFromTheBackground) {
  const Graph graph;
  const Value ids = graph.input("ids", {WOOTZ_ANY}, WOOTZ_INT32);
  const Model model({ids}, {embedding(ids, 4, 2, "words")}, GetParam());
  const Tensor bad = Tensor({2}, std::vector<int32_t>{1, 4});
  EXPECT_THAT(failure([&] { model.predict({bad}); }), AllOf(HasSubstr("words"), HasSubstr("4")));
  EXPECT_THAT(failure([&] { model.predict_async({bad}).wait(); }), HasSubstr("words"));
}

TEST(Shapes, AreKnownWhereTheyAreFixed) {
  const Graph graph;
  const Value images = graph.input("images", {WOOTZ_ANY, WOOTZ_ANY, 32, 3});
  EXPECT_THAT(pool(WOOTZ_MAX, conv(images, 8, 9)).shape(), ElementsAre(WOOTZ_ANY, WOOTZ_ANY, 12, 8));
  EXPECT_THAT(mean(images, {1}).shape(), ElementsAre(WOOTZ_ANY, 32, 3));
  EXPECT_THAT(slice(images, 1, 0, 3).shape(), ElementsAre(WOOTZ_ANY, WOOTZ_ANY, 32, 3));
}

TEST(Shapes, AreCheckedAtOnce) {
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 3});
  EXPECT_THAT(failure([&] {
                x + graph.input("y", {WOOTZ_ANY, 5});
              }),
              AllOf(HasSubstr("[?,3]"), HasSubstr("[?,5]")));
  EXPECT_THAT(failure([&] {
                x + graph.input("z", {120, 3});
              }),
              AllOf(HasSubstr("[?,3]"), HasSubstr("[120,3]")));
}

TEST(Graphs, AreUnchangedByAFailure) {
  const auto weights_after = [](bool fails) {
    const Graph graph(3);
    const Value x = graph.input("x", {WOOTZ_ANY, 4, 4, 1});
    if (fails) {
      EXPECT_THAT(failure([&] { conv(x, 2, 9); }), HasSubstr("conv"));
    }
    const Model model({x}, {conv(x, 2, 3)});
    return model.weight(model.list(WOOTZ_WEIGHTS)[0].name).to_vector();
  };
  EXPECT_EQ(weights_after(true), weights_after(false));
}

TEST(Models, DescribeThemselves) {
  Model model = scaler(WOOTZ_CPU);
  EXPECT_EQ(model.list(WOOTZ_INPUTS)[0].name, "x");
  EXPECT_EQ(model.list(WOOTZ_OUTPUTS)[0].name, "output");
  EXPECT_THAT(model.list(WOOTZ_OUTPUTS)[0].shape, ElementsAre(WOOTZ_ANY, 2));
  model.freeze();
  EXPECT_TRUE(model.list(WOOTZ_WEIGHTS)[0].frozen);
  model.set_metadata("labels", "ant\nbee");
  EXPECT_EQ(model.metadata("labels"), "ant\nbee");
  model.set_metadata("labels", std::nullopt);
  EXPECT_EQ(model.metadata("labels"), std::nullopt);
}

TEST(Models, ServeAsLayersWithTheSameWeights) {
  Model base = scaler(WOOTZ_CPU);
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 2});
  const Model twice({x}, base.call(base.call({x}, "base")), WOOTZ_CPU);
  ASSERT_EQ(twice.list(WOOTZ_WEIGHTS).size(), 1);
  EXPECT_EQ(twice.list(WOOTZ_WEIGHTS)[0].name, "base/scale");
  base.set_weight("scale", Tensor({2}, {4, 5}));
  EXPECT_THAT(twice.predict({Tensor({1, 2}, {1, 1})})[0].to_vector(), ElementsAre(16, 25));
  EXPECT_THAT(failure([&] { scaler(WOOTZ_CPU).call({x}, "base"); }), HasSubstr("'base/scale' is taken"));
  EXPECT_THAT(failure([&] {
                base.call({graph.input("wide", {WOOTZ_ANY, 3})});
              }),
              HasSubstr("must have [?,2]"));
}

TEST(Models, PredictOnManyThreadsWhileWeightsAreSet) {
  Model model = scaler(WOOTZ_CPU);
  std::vector<std::thread> threads;
  for (int64_t rows = 1; rows <= 3; ++rows) {
    threads.emplace_back([&, rows] {
      const Tensor x({rows, 2}, std::vector<float>(2 * rows, 1));
      for (int i = 0; i < 50; ++i) {
        const std::vector<float> y = model.predict({x})[0].to_vector();
        EXPECT_EQ(y[1], y[0] + 1);
      }
    });
  }
  for (int i = 0; i < 50; ++i) model.set_weight("scale", Tensor({2}, {static_cast<float>(i), i + 1.0F}));
  for (std::thread& thread : threads) thread.join();
}

TEST(Models, NameWhatIsWrong) {
  Model model = scaler(WOOTZ_CPU);
  const auto predicting = [&](const Tensors& inputs) { return failure([&] { model.predict(inputs); }); };
  EXPECT_EQ(predicting({numbers({4, 3})}),
            "wootz_model_predict: the input 'x' has the shape [4,3], but must have [?,2]");
  EXPECT_THAT(predicting({numbers({2})}), HasSubstr("must have [?,2]"));
  EXPECT_THAT(predicting({Tensor::zeros({1, 2}, WOOTZ_INT32)}),
              HasSubstr("'x' is int32, but must be float32"));
  EXPECT_THAT(predicting({}), HasSubstr("takes 1 input ('x'), not 0"));
  EXPECT_THAT(predicting({Tensor()}), HasSubstr("'inputs[0]' must not be NULL"));
  EXPECT_THAT(failure([&] { model.weight("scales"); }),
              HasSubstr("no weight 'scales'; the model has 'scale'"));
  EXPECT_THAT(failure([&] { model.freeze("sc"); }), HasSubstr("no weight 'sc'"));
  EXPECT_THAT(failure([&] { model.set_weight("scale", numbers({3})); }),
              HasSubstr("[2], but 'value' is float32 [3]"));

  const Graph graph;
  const Value a = graph.input("a", {1});
  const Value b = graph.input("b", {1});
  EXPECT_THAT(failure([&] { Model({a}, {a + b}); }), HasSubstr("'b' is needed"));
  EXPECT_THAT(failure([&] { Model({a, a}, {a}); }), HasSubstr("'a' twice"));
  EXPECT_THAT(failure([&] { Model({-a}, {a}); }), HasSubstr("'inputs[0]' is computed"));
  EXPECT_THAT(failure([&] { Model({a}, {}); }), HasSubstr("'outputs' must have at least one"));
  EXPECT_THAT(failure([&] { Model({a}, {a}, wootz_device{9}); }), HasSubstr("'device' is 9"));
  EXPECT_THAT(failure([&] { a + Graph().input("c", {1}); }), HasSubstr("another graph"));
  EXPECT_THAT(failure([&] { graph.input("a", {1}); }), HasSubstr("'a' is taken"));
  EXPECT_THAT(failure([&] { graph.input("c", {-3}); }), HasSubstr("-1 for any size"));
  EXPECT_THAT(failure([&] { graph.input("c", Dims(9, 1)); }), HasSubstr("'shape' has 9 entries"));
  EXPECT_THAT(failure([&] { scalar(cast(a, WOOTZ_INT32), 0.5); }), HasSubstr("0.5 is no int32"));
}

TEST(Tensors, RefuseWhatTheyCannotHold) {
  EXPECT_THAT(failure([] { Tensor::zeros({-1}); }), HasSubstr("negative"));
  EXPECT_THAT(failure([] { Tensor::zeros({1}, WOOTZ_FLOAT64); }), HasSubstr("use float32"));
  EXPECT_THAT(failure([] { Tensor::zeros({INT64_MAX, INT64_MAX}); }), HasSubstr("overflows"));
  EXPECT_THAT(failure([] { Tensor::zeros({int64_t{1} << 47}); }, WOOTZ_OUT_OF_MEMORY), HasSubstr("2^46"));
  alignas(4) std::array<char, 8> bytes = {0, 2};
  EXPECT_THAT(failure([&] { Tensor::wrap({1}, &bytes[1], WOOTZ_FLOAT32); }), HasSubstr("aligned to 4"));
  EXPECT_THAT(failure([&] { Graph().constant(Tensor::wrap({2}, bytes.data(), WOOTZ_BOOL)); }),
              HasSubstr("neither 0 nor 1"));
}

TEST(Tensors, ReleaseTheirMemoryOnceAndOnlyIfTheyTookIt) {
  int releases = 0;
  float number = 1;
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  wootz_tensor* tensor = nullptr;
  EXPECT_NE(wootz_tensor_wrap(WOOTZ_FLOAT32, {1, {-1}}, &number, release, &releases, &tensor), WOOTZ_OK);
  check(wootz_tensor_wrap(WOOTZ_FLOAT32, {}, &number, release, &releases, &tensor));
  EXPECT_EQ(wootz_tensor_data(tensor), &number);
  EXPECT_EQ(releases, 0);
  wootz_tensor_free(tensor);
  EXPECT_EQ(releases, 1);
}

TEST(Null, IsRefusedByName) {
  const auto refuses = [](wootz_status status, const std::string& name) {
    EXPECT_THAT(message(status), HasSubstr("'" + name + "' must not be NULL"));
  };
  const Graph graph;
  const Model model = scaler(WOOTZ_CPU);
  const Tensor x = numbers({1, 2});
  wootz_value* value = graph.input("a", {1}).get();
  wootz_tensor* input = x.get();
  wootz_tensor* tensor = input;
  wootz_value* made = value;
  wootz_model* loaded = nullptr;
  wootz_future* future = nullptr;
  const char* text = nullptr;
  wootz_info info;
  refuses(wootz_tensor_create(WOOTZ_FLOAT32, {}, nullptr, nullptr), "tensor");
  refuses(wootz_tensor_wrap(WOOTZ_FLOAT32, {}, nullptr, nullptr, nullptr, &tensor), "data");
  refuses(wootz_graph_create(0, nullptr), "graph");
  refuses(wootz_input(nullptr, "b", WOOTZ_FLOAT32, {}, &made), "graph");
  refuses(wootz_input(graph.get(), nullptr, WOOTZ_FLOAT32, {}, &made), "name");
  refuses(wootz_weight(graph.get(), "w", nullptr, &made), "initial");
  refuses(wootz_constant(graph.get(), input, nullptr), "constant");
  refuses(wootz_scalar(nullptr, 1, &made), "like");
  refuses(wootz_model_create(nullptr, 1, &value, 1, nullptr, WOOTZ_CPU, &loaded), "inputs");
  refuses(wootz_model_create(&value, 1, &value, 1, &text, WOOTZ_CPU, &loaded), "output_names[0]");
  refuses(wootz_call(nullptr, nullptr, &value, 1, &made, 1), "model");
  refuses(wootz_model_predict(model.get(), nullptr, 1, &tensor, 1), "inputs");
  refuses(wootz_model_predict(model.get(), &input, 1, nullptr, 1), "outputs");
  refuses(wootz_model_compile(model.get(), &value, 1, value, nullptr), "optimizer");
  refuses(wootz_model_train(nullptr, &input, 1, nullptr), "model");
  refuses(wootz_model_evaluate(model.get(), &input, 1, nullptr), "loss");
  refuses(wootz_model_set_learning_rate(nullptr, 1), "model");
  refuses(wootz_model_info(nullptr, WOOTZ_INPUTS, 0, &info), "model");
  refuses(wootz_model_get_weight(model.get(), nullptr, &tensor), "name");
  refuses(wootz_model_set_weight(model.get(), "scale", nullptr), "value");
  refuses(wootz_model_freeze(model.get(), nullptr, true), "name");
  refuses(wootz_model_get_metadata(model.get(), nullptr, &text), "key");
  refuses(wootz_model_save(model.get(), nullptr, false), "path");
  refuses(wootz_model_load(nullptr, WOOTZ_CPU, &loaded), "path");
  refuses(wootz_model_predict_async(nullptr, &input, 1, &future), "model");
  refuses(wootz_future_wait(nullptr, &tensor, 1), "future");
  EXPECT_EQ(tensor, nullptr);
  EXPECT_EQ(made, nullptr);
  EXPECT_EQ(wootz_model_count(nullptr, WOOTZ_INPUTS), 0);
  EXPECT_EQ(wootz_tensor_count(nullptr), 0);
}

}  // namespace
}  // namespace wootz::test

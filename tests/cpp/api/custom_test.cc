#include <cstring>
#include <fstream>

#include "api/support.h"
#include "runtime/report.h"

namespace wootz::test {
namespace {

using testing::AllOf;
using testing::FloatNear;
using testing::Pointwise;

const uint32_t kCubeSpirv[] = {
#include "shaders/cube.inc"
};

const std::vector<uint32_t> kTallySpirv = {
#include "shaders/tally.inc"
};

// NOLINTBEGIN: the example of docs/custom-ops.md, which is C.
wootz_status cube_shapes(void* user, const wootz_dims* inputs, wootz_dims* outputs) {
  (void)user;
  outputs[0] = inputs[0];
  return WOOTZ_OK;
}

wootz_status cube_compute(void* user, const wootz_tensor* const* inputs, wootz_tensor* const* outputs) {
  (void)user;
  const float* x = (const float*)wootz_tensor_data(inputs[0]);
  float* y = (float*)wootz_tensor_data(outputs[0]);
  for (int64_t i = 0, count = wootz_tensor_count(inputs[0]); i < count; ++i) y[i] = x[i] * x[i] * x[i];
  return WOOTZ_OK;
}

wootz_status cube_gradient(void* user, wootz_value* const* inputs, wootz_value* const* outputs,
                           wootz_value* const* output_gradients, wootz_value** input_gradients) {
  (void)user, (void)outputs;
  wootz_value* slope;
  wootz_status status = wootz_scalar(inputs[0], 3, &slope);
  if (!status) status = wootz_binary(WOOTZ_MULTIPLY, slope, inputs[0], &slope);
  if (!status) status = wootz_binary(WOOTZ_MULTIPLY, slope, inputs[0], &slope);
  if (!status) status = wootz_binary(WOOTZ_MULTIPLY, slope, output_gradients[0], &input_gradients[0]);
  return status;
}

const wootz_custom_op kCube = {.name = "cube",
                               .input_count = 1,
                               .output_count = 1,
                               .shapes = cube_shapes,
                               .compute = cube_compute,
                               .gradient = cube_gradient,
                               .spirv = kCubeSpirv,
                               .spirv_bytes = sizeof kCubeSpirv};
// NOLINTEND

Value cube(const Value& x) {
  static const wootz_status status = wootz_register(&kCube);
  check(status);
  return custom("cube", {x})[0];
}

// Registers the op under a new name, and gives that.
std::string fresh(CustomOp op) {
  static int count = 0;
  std::string name = op.name += "op" + std::to_string(++count);
  register_op(std::move(op));
  return name;
}

CustomOp doubling() {
  return {.shapes = [](const std::vector<Dims>& inputs) { return inputs; },
          .compute =
              [](const Tensors& inputs, const Tensors& outputs) {
                std::transform(inputs[0].data(), inputs[0].data() + inputs[0].count(), outputs[0].data(),
                               [](float x) { return 2 * x; });
              }};
}

CustomOp tally() {
  const auto shapes = [](const std::vector<Dims>& in) {
    return std::vector<Dims>{{in[0][0]}, {in[0][0]}, in[1]};
  };
  const auto compute = [](const Tensors& in, const Tensors& out) {
    const int64_t width = in[0].shape()[1];
    const float* x = in[0].data();
    const bool* mask = in[1].data<bool>();
    float* sums = out[0].data();
    auto* counts = out[1].data<int64_t>();
    std::fill_n(sums, out[0].count(), 0);
    std::fill_n(counts, out[1].count(), 0);
    std::transform(mask, mask + in[1].count(), out[2].data<bool>(), std::logical_not{});
    for (int64_t i = 0, count = in[0].count(); i < count; ++i) {
      sums[i / width] += mask[i] ? x[i] : 0;
      counts[i / width] += mask[i] ? 1 : 0;
    }
  };
  const auto gradient = [](const Values&, const Values& out, const Values& by_out) {
    return Values{where(out[2], 0, reshape(by_out[0], {WOOTZ_KEEP, 1})), Value()};
  };
  return {"",
          {WOOTZ_FLOAT32, WOOTZ_BOOL},
          {WOOTZ_FLOAT32, WOOTZ_INT64, WOOTZ_BOOL},
          shapes,
          compute,
          gradient,
          kTallySpirv};
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

WOOTZ_ON_BOTH_DEVICES(CustomOps);

TEST_P(CustomOps, RunAmongOtherOps) {
  const Value x = Graph().input("x", {WOOTZ_ANY});
  const Value y = cube(x + 1) - 1;
  EXPECT_THAT(y.shape(), ElementsAre(WOOTZ_ANY));
  const Model model({x}, {y, gradients(y, {x})[0], cube(x.constant(Tensor({1}, {2})))}, GetParam());
  const Tensors outputs = model.predict({Tensor({3}, {-3, 0, 2})});
  EXPECT_THAT(outputs[0].to_vector(), ElementsAre(-9, 0, 26));
  EXPECT_THAT(outputs[1].to_vector(), ElementsAre(12, 3, 27));
  EXPECT_EQ(outputs[2].item(), 8);
  EXPECT_EQ(model.device(), GetParam());
  EXPECT_EQ(model.predict({Tensor::zeros({0})})[0].count(), 0);
}

TEST_P(CustomOps, HaveManyTypesAndMoreWorkgroupsThanOneDispatch) {
  const Value x = Graph().input("x", {WOOTZ_ANY, 3});
  Values results = custom(fresh(tally()), {x, x > 0}, 3);
  results.push_back(gradients(results[0] * 2, {x})[0]);
  const Model model({x}, results, GetParam());
  const Tensors outputs = model.predict({Tensor({3, 3}, {1, -2, 3, -4, -5, -6, 7, 8, 9})});
  EXPECT_THAT(outputs[0].to_vector(), ElementsAre(4, 0, 24));
  EXPECT_THAT(outputs[1].to_vector<int64_t>(), ElementsAre(2, 0, 3));
  EXPECT_THAT(outputs[2].to_vector<bool>(), ElementsAre(0, 1, 0, 1, 1, 1, 0, 0, 0));
  EXPECT_THAT(outputs[3].to_vector(), ElementsAre(2, 0, 2, 0, 0, 0, 2, 2, 2));

  constexpr int64_t kRows = 66000;
  const Tensor tall = Tensor::zeros({kRows, 3});
  tall.data()[3 * kRows - 1] = 5;
  EXPECT_EQ(model.predict({tall})[0].data()[kRows - 1], 5);
  EXPECT_EQ(model.device(), GetParam());
}

TEST_P(CustomOps, AreTrainedThroughSavedAndLoaded) {
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY});
  const Value target = graph.input("target", {WOOTZ_ANY});
  const Value y = cube(x * graph.weight("w", Tensor({1}, {1})));
  Model model({x}, {y}, GetParam());
  model.compile({x, target}, loss(WOOTZ_SQUARED_ERROR, y, target), sgd(0.005));
  const Tensors batch = {Tensor({2}, {1, -1}), Tensor({2}, {8, -8})};
  model.train(batch);
  EXPECT_NEAR(model.weight("w").item(), 1 + 0.005 * 2 * 7 * 3, 1e-6);

  const TemporaryFile file;
  model.save(file.path, true);
  Model loaded = Model::load(file.path, GetParam());
  for (int step = 0; step < 20; ++step) EXPECT_EQ(loaded.train(batch), model.train(batch));
  EXPECT_EQ(loaded.device(), GetParam());
  EXPECT_THAT(loaded.predict({batch[0]})[0].to_vector(), Pointwise(FloatNear(0.01), batch[1].to_vector()));
}

TEST_P(CustomOps, WithNoShaderRunOnTheCpuAndMayRunAModel) {
  const Value inner_x = Graph().input("x", {WOOTZ_ANY});
  const auto inner = std::make_shared<Model>(Values{inner_x}, Values{cube(inner_x)}, GetParam());
  CustomOp op = doubling();
  op.compute = [weak = std::weak_ptr(inner)](const Tensors& inputs, const Tensors& outputs) {
    std::copy_n(weak.lock()->predict(inputs)[0].data(), outputs[0].count(), outputs[0].data());
  };
  const Value x = Graph().input("x", {2});
  const Model model({x}, custom(fresh(op), {x}), GetParam());
  testing::internal::CaptureStderr();
  EXPECT_THAT(model.predict({Tensor({2}, {2, 3})})[0].to_vector(), ElementsAre(8, 27));
  EXPECT_EQ(testing::internal::GetCapturedStderr().find("has no SPIR-V") != std::string::npos,
            GetParam() == WOOTZ_GPU);
  EXPECT_EQ(model.device(), WOOTZ_CPU);
  EXPECT_EQ(inner->device(), GetParam());

  op.spirv.assign(std::begin(kCubeSpirv),
                  std::end(kCubeSpirv));  // The check of the first run calls `compute`.
  const Model checked({x}, custom(fresh(op), {x}), GetParam());
  EXPECT_THAT(checked.predict({Tensor({2}, {2, 3})})[0].to_vector(), ElementsAre(8, 27));
  EXPECT_EQ(checked.device(), GetParam());
}

TEST_P(CustomOps, AFailingFunctionFailsTheStepAndChangesNothing) {
  CustomOp op = doubling();
  op.compute = [sound = op.compute](const Tensors& inputs, const Tensors& outputs) {
    if (inputs[0].item() < 0) check(wootz_fail(WOOTZ_SINGULAR, "it is negative"));
    sound(inputs, outputs);
  };
  const std::string name = fresh(op);
  const Graph graph;
  const Value x = graph.input("x", {1});
  const Value y = custom(name, {x})[0] * graph.weight("w", Tensor({1}, {1}));
  Model model({x}, {y}, GetParam());
  model.compile({x}, y, sgd(1));
  EXPECT_THAT(failure([&] { model.train({Tensor({1}, {-1})}); }, WOOTZ_SINGULAR),
              AllOf(HasSubstr(name), HasSubstr("it is negative")));
  EXPECT_EQ(model.steps(), 0);
  EXPECT_EQ(model.train({Tensor({1}, {3})}), 6);
  EXPECT_EQ(model.weight("w").item(), -5);
}

// Of all computations so far.
int64_t total_of(const std::string& key) {
  const std::string report = runtime::report::json();
  const std::string lead = '"' + key + "\": ";
  int64_t total = 0;
  for (size_t at = report.find(lead); at != std::string::npos; at = report.find(lead, at))
    total += std::strtoll(&report[at += lead.size()], nullptr, 10);
  return total;
}

TEST(CustomShaders, RunInTheStepsOwnSubmit) {
  if (!gpu_name()) GTEST_SKIP() << wootz_error_message();
  const Value x = Graph().input("x", {2});
  const Model model({x}, {cube(cube(x) + 1) - 1}, WOOTZ_GPU);
  model.predict({numbers({2})});
  const int64_t submits = total_of("submits");
  const int64_t bytes = total_of("bytes_from_gpu");
  EXPECT_THAT(model.predict({Tensor({2}, {1, 2})})[0].to_vector(), ElementsAre(7, 728));
  EXPECT_EQ(total_of("submits") - submits, 1);
  EXPECT_EQ(total_of("bytes_from_gpu") - bytes, 8);
}

TEST(CustomShaders, AWrongOneIsCaughtByTheFirstRun) {
  if (!gpu_name()) GTEST_SKIP() << wootz_error_message();
  CustomOp op = doubling();
  op.spirv.assign(std::begin(kCubeSpirv), std::end(kCubeSpirv));
  const Value x = Graph().input("x", {2});
  const Model model({x}, custom(fresh(op), {x}), WOOTZ_GPU);
  testing::internal::CaptureStderr();
  EXPECT_THAT(model.predict({Tensor({2}, {2, 3})})[0].to_vector(), ElementsAre(4, 6));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("differ from the CPU's"));
  EXPECT_EQ(model.device(), WOOTZ_CPU);
}

TEST(CustomShaders, MustKeepTheContract) {
  // Registers the cube's shader, with `word` in place of the one that comes `distance` after `landmark`.
  const auto changed = [](const std::vector<uint32_t>& landmark, int distance, uint32_t word) {
    std::vector<uint32_t> words(std::begin(kCubeSpirv), std::end(kCubeSpirv));
    const auto found = std::search(words.begin(), words.end(), landmark.begin(), landmark.end());
    words.at(found - words.begin() + distance) = word;
    wootz_custom_op op = kCube;
    op.name = "changed";
    op.spirv = words.data();
    return wootz_register(&op);
  };
  constexpr uint32_t kMagic = 0x07230203, kMain = 0x6e69616d, kCapability = 0x20011;
  EXPECT_THAT(message(changed({kMagic}, 0, 0)), HasSubstr("'spirv': it does not start as SPIR-V"));
  EXPECT_THAT(message(changed({kMagic}, 1, 0x10600), WOOTZ_UNSUPPORTED), HasSubstr("version is 1.6"));
  EXPECT_THAT(message(changed({kCapability}, 0, 17)), HasSubstr("damaged or cut short at word 5"));
  EXPECT_THAT(message(changed({kCapability}, 1, 10), WOOTZ_UNSUPPORTED), HasSubstr("capability 10"));
  EXPECT_THAT(message(changed({kMain}, 0, kMain + 1)), HasSubstr("no compute entry point"));
  EXPECT_THAT(message(changed({33, 0}, 1, 3)),
              HasSubstr("binding 3 of set 0, but the op has the bindings 0 to 2"));
  EXPECT_THAT(message(changed({34, 0}, 1, 1)), HasSubstr("of set 1"));
  EXPECT_THAT(message(changed({33, 1}, 1, 0)), HasSubstr("binding 0 is no output, and must be readonly"));
  EXPECT_THAT(message(changed({64, 0x4002b}, 0, 0)), HasSubstr("local size is [0,1,1]"));

  wootz_custom_op op = kCube;
  op.name = "refused";
  for (op.spirv_bytes = 0; op.spirv_bytes < kCube.spirv_bytes; op.spirv_bytes += 2)
    EXPECT_THAT(message(wootz_register(&op)), HasSubstr("'spirv")) << op.spirv_bytes;
  op.output_count = 2;
  EXPECT_THAT(message(wootz_register(&op)), HasSubstr("output 1 needs a writable buffer at binding 2"));
  op.output_count = 16;
  EXPECT_THAT(message(wootz_register(&op)), HasSubstr("16 inputs and outputs together, not 17"));
}

TEST(CustomRegistry, RefusesBadDefinitions) {
  const auto refusal = [](const auto& spoil) {
    wootz_custom_op op = kCube;
    op.name = "spoilt";
    spoil(op);
    return message(wootz_register(&op));
  };
  const wootz_dtype wide = WOOTZ_FLOAT64;
  cube(Graph().input("x", {1}));
  EXPECT_THAT(message(wootz_register(nullptr)), HasSubstr("'op' must not be NULL"));
  EXPECT_THAT(refusal([](auto& op) { op.name = "cube"; }), HasSubstr("registered as 'cube' already"));
  EXPECT_THAT(refusal([](auto& op) { op.name = nullptr; }), HasSubstr("'name' must not be NULL"));
  EXPECT_THAT(refusal([](auto& op) { op.name = ""; }), HasSubstr("name"));
  EXPECT_THAT(refusal([](auto& op) { op.shapes = nullptr; }), HasSubstr("'shapes' must not be NULL"));
  EXPECT_THAT(refusal([](auto& op) { op.compute = nullptr; }), HasSubstr("'compute' must not be NULL"));
  EXPECT_THAT(refusal([](auto& op) { op.spirv = nullptr; }), HasSubstr("'spirv' must not be NULL"));
  EXPECT_THAT(refusal([](auto& op) { op.input_count = 0; }), HasSubstr("'input_count' is 0"));
  EXPECT_THAT(refusal([](auto& op) { op.output_count = SIZE_MAX; }), HasSubstr("must be 1 to 64"));
  EXPECT_THAT(refusal([&](auto& op) { op.output_dtypes = &wide; }),
              HasSubstr("'output_dtypes[0]' is float64"));
  EXPECT_THAT(failure([] { custom("spoilt", {}); }), HasSubstr("no custom op is registered as 'spoilt'"));
}

TEST(CustomRegistry, RefusesBadUses) {
  const Value x = Graph().input("x", {WOOTZ_ANY, 3});
  const std::string name = fresh(tally());
  EXPECT_THAT(failure([&] { custom(name, {x}, 3); }),
              HasSubstr("'input_count' is 1, but '" + name + "' takes 2"));
  EXPECT_THAT(failure([&] { custom(name, {x, x > 0}); }), HasSubstr("'output_count' is 1"));
  EXPECT_THAT(failure([&] {
                custom(name, {x, x}, 3);
              }),
              HasSubstr("'inputs[1]' is float32, but must be bool"));
  EXPECT_THAT(failure([&] { custom(name, {x, Value()}, 3); }), HasSubstr("'inputs[1]' must not be NULL"));
  EXPECT_THAT(failure([&] {
                custom(name, {x, Graph().input("y", {1}, WOOTZ_BOOL)}, 3);
              }),
              HasSubstr("another graph"));
  EXPECT_THAT(message(wootz_custom(nullptr, nullptr, 0, nullptr, 0)), HasSubstr("'name' must not be NULL"));

  CustomOp op = doubling();
  EXPECT_THAT(failure([&] { gradients(custom(fresh(op), {x})[0], {x}); }, WOOTZ_UNSUPPORTED),
              HasSubstr("has no gradient"));
  op.shapes = [](const auto&) -> std::vector<Dims> { throw std::runtime_error("it must be square"); };
  EXPECT_THAT(failure([&] { custom(fresh(op), {x}); }), HasSubstr("it must be square"));
  op.shapes = [](const auto&) { return std::vector<Dims>{{-1}}; };
  EXPECT_THAT(failure([&] { custom(fresh(op), {x}); }), HasSubstr("must not be negative"));
  op.shapes = [](const auto&) { return std::vector<Dims>{Dims(9, 1)}; };
  EXPECT_THAT(failure([&] { custom(fresh(op), {x}); }), HasSubstr("'outputs[0]' has 9 entries"));

  wootz_custom_op silent = kCube;
  silent.name = "silent";
  silent.shapes = [](void*, const wootz_dims*, wootz_dims*) { return WOOTZ_OK; };
  check(wootz_register(&silent));
  EXPECT_THAT(failure([&] { custom("silent", {x}); }), HasSubstr("left 'outputs[0]' unset"));

  op = doubling();
  op.output_dtypes = {WOOTZ_BOOL};
  op.compute = [](const Tensors&, const Tensors& out) {
    std::memset(out[0].data<bool>(), 2, out[0].count());
  };
  EXPECT_THAT(failure([&] {
                Model({x}, custom(fresh(op), {x}), WOOTZ_CPU).predict({numbers({1, 3})});
              }),
              HasSubstr("neither 0 nor 1"));
}

TEST(CustomGradients, AreCheckedWhenTheOpIsAdded) {
  const Value x = Graph().input("x", {WOOTZ_ANY, 3});
  const auto refusal = [&](const std::function<Value(const Value&)>& spell) {
    CustomOp op = doubling();
    op.gradient = [spell](const Values&, const Values&, const Values& by_out) {
      return Values{spell(by_out[0])};
    };
    return failure([&] { custom(fresh(op), {x}); });
  };
  EXPECT_THAT(refusal([](const Value& g) { return sum(g, {0}); }),
              HasSubstr("'input_gradients[0]' is float32[3]"));
  EXPECT_THAT(refusal([](const Value& g) { return g > 0; }), HasSubstr("is bool"));
  EXPECT_THAT(refusal([](const Value& g) { return dense(g, 3, WOOTZ_LINEAR, "layer"); }),
              HasSubstr("only its arguments"));
  EXPECT_THAT(refusal([](const Value& g) { return random(WOOTZ_NORMAL, g); }),
              HasSubstr("only its arguments"));
  EXPECT_THAT(refusal([](const Value&) -> Value { throw std::runtime_error("no"); }),
              HasSubstr("the gradient of 'op"));
  EXPECT_NO_THROW(dense(x, 3, WOOTZ_LINEAR, "layer"));

  CustomOp op = tally();
  op.gradient = [](const Values& in, const Values&, const Values&) { return in; };
  EXPECT_THAT(failure([&] {
                custom(fresh(op), {x, x > 0}, 3);
              }),
              HasSubstr("'input_gradients[1]' must be NULL"));
}

TEST(CustomGradients, MayUseTheOpItselfAndSizesThatGoTogether) {
  CustomOp op = doubling();
  op.name = "linear";
  op.gradient = [](const Values&, const Values&, const Values& by_out) { return custom("linear", by_out); };
  register_op(op);

  const std::string twice =
      fresh({.shapes = [](const std::vector<Dims>& in) { return std::vector<Dims>{{2 * in[0][0]}}; },
             .compute =
                 [](const Tensors& in, const Tensors& out) {
                   for (int64_t i = 0; i < out[0].count(); ++i) out[0].data()[i] = in[0].data()[i / 2];
                 },
             .gradient =
                 [](const Values& in, const Values&, const Values& by_out) {
                   return Values{sum(reshape(by_out[0], {WOOTZ_ANY, 2}), {1}) + 0 * in[0]};
                 }});
  const Value x = Graph().input("x", {WOOTZ_ANY});
  const Value slope = gradients(custom(twice, custom("linear", {cube(x)}))[0], {x})[0];
  const Value curvature = gradients(gradients(cube(x), {x})[0], {x})[0];
  const Tensors outputs = Model({x}, {slope, curvature}, WOOTZ_CPU).predict({Tensor({2}, {1, 2})});
  EXPECT_THAT(outputs[0].to_vector(), ElementsAre(12, 48));
  EXPECT_THAT(outputs[1].to_vector(), ElementsAre(6, 12));
}

// The file comes from a child, which starts this test anew, and has a registry of its own.
TEST(CustomFiles, LoadOnlyOnceTheSameOpIsRegistered) {
  const TemporaryFile file;
  setenv("_WOOTZ_TEST_FILE", file.path.c_str(), 0);
  CustomOp op = doubling();
  op.name = "elsewhere";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto save = [&] {
    register_op(op);
    const Value x = Graph().input("x", {1});
    Model({x}, custom(op.name, {x}), WOOTZ_CPU).save(std::getenv("_WOOTZ_TEST_FILE"));
    _exit(0);
  };
  EXPECT_EXIT(save(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(failure([&] { Model::load(file.path); }, WOOTZ_UNSUPPORTED), HasSubstr("'elsewhere'"));
  op.output_dtypes = {WOOTZ_INT32};
  register_op(op);
  wootz_model* model = nullptr;
  EXPECT_NE(wootz_model_load(file.path.c_str(), WOOTZ_CPU, &model), WOOTZ_OK);
  EXPECT_THAT(wootz_error_message(), HasSubstr("saved with other inputs or outputs"));
}

TEST(CustomDocs, ShowCodeThatTheseTestsRun) {
  const std::string root = WOOTZ_SOURCE_DIR "/";
  const std::string page = read_file(root + "docs/custom-ops.md");
  const std::string code = read_file(root + "tests/cpp/api/custom_test.cc") +
                           read_file(root + "tests/cpp/api/shaders/cube.comp") +
                           read_file(root + "tests/cpp/api/shaders/tally.comp");
  int blocks = 0;
  for (const std::string fence : {"```c\n", "```glsl\n"}) {
    for (size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at), ++blocks) {
      at += fence.size();
      const std::string block = page.substr(at, page.find("```", at) - at);
      EXPECT_NE(code.find(block), std::string::npos) << block;
    }
  }
  EXPECT_EQ(blocks, 4);
}

}  // namespace
}  // namespace wootz::test

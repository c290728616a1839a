#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "base/messages.h"
#include "engine/gpu_harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "runtime/allowance.h"
#include "runtime/comparison.h"
#include "runtime/computation.h"
#include "runtime/gpu.h"
#include "runtime/residency.h"
#include "runtime/trial.h"
#include "runtime/verdict.h"
#include "vulkan/adapter.h"

namespace wootz::test {
namespace {

using namespace ir;
using runtime::Computation;
using settings::Device;
using testing::AllOf;
using testing::HasSubstr;
namespace gpu = runtime::gpu;

constexpr int64_t kWeights = 5000;

// (weights, counter, batch) -> (weights + 1, counter + 1, 2 * batch)
Values train_step(Builder& builder, const Values& in) {
  const Value one = builder.constant(Tensor::filled(DType::kFloat32, {}, 1));
  return {apply(builder, Function::kAdd, {in[0], one}), apply(builder, Function::kAdd, {in[1], one}),
          apply(builder, Function::kAdd, {in[2], in[2]})};
}

// A training loop, whose state tells how many steps it has taken. The computation has the test's name.
struct Training {
  explicit Training(Device device = Device::kGpu, int64_t weights = kWeights)
      : inputs{Tensor::filled(DType::kFloat32, {weights}, 0), Tensor::filled(DType::kFloat32, {}, 0), {}},
        step(testing::UnitTest::GetInstance()->current_test_info()->name(), generic_graph(inputs, train_step),
             {true, true}, {device, {true, true}}) {}

  void run(int steps, int64_t batch = 8) {
    for (int i = 0; i < steps; ++i) {
      inputs[2] = Tensor::filled(DType::kFloat32, {batch}, i);
      const Tensors outputs = step(inputs);
      EXPECT_TRUE(near(outputs[2], Tensor::filled(DType::kFloat32, {batch}, 2 * i)));
      std::copy_n(outputs.begin(), 2, inputs.begin());
    }
  }

  // After a flush.
  bool has_taken(int steps) const {
    gpu::flush();
    return inputs[0] == Tensor::filled(DType::kFloat32, inputs[0].shape(), steps) &&
           inputs[1].number(0) == steps;
  }

  int64_t gpu_calls() const { return step.gpu_tally() != nullptr ? step.gpu_tally()->calls.load() : 0; }

  // Recordings, submits, and the bytes each way, that `action` causes.
  template <typename Action>
  Dims traffic_of(const Action& action) const {
    const runtime::report::Tally& tally = *step.gpu_tally();
    const auto read = [&] {
      return Dims{tally.recordings, tally.submits, tally.bytes_to_gpu, tally.bytes_from_gpu};
    };
    const Dims before = read();
    action();
    Dims traffic = read();
    for (size_t i = 0; i < traffic.size(); ++i) traffic[i] -= before[i];
    return traffic;
  }

  Tensors inputs;
  Computation step;
};

// The report's row for this test's computation on a device.
std::string row_on(const std::string& device) {
  const std::string json = runtime::report::json();
  const size_t start = json.find(
      text(testing::UnitTest::GetInstance()->current_test_info()->name(), R"(", "device": ")", device));
  return start == std::string::npos ? "" : json.substr(start, json.find('}', start) - start);
}

using Residency = WithGpu;

TEST_F(Residency, OnlyTheBatchGoesInAndTheMetricsComeOut) {
  if (vulkan::Adapter::shared().is_unified()) GTEST_SKIP() << "The figures are those of a discrete device";
  Training training;
  gpu::defer_outputs();
  training.run(4);
  EXPECT_EQ(training.traffic_of([&] { training.run(10); }), (Dims{0, 10, 320, 320}));
  EXPECT_EQ(training.traffic_of(gpu::flush), (Dims{0, 1, 0, 4 * kWeights + 4}));
  EXPECT_TRUE(training.has_taken(14));
  EXPECT_EQ(training.traffic_of([&] { training.run(1); }), (Dims{0, 1, 32, 32 + 4 * kWeights + 4}));
  EXPECT_THAT(row_on("gpu"), AllOf(HasSubstr(R"("calls": 15)"), HasSubstr(R"("submits": 16)")));
  EXPECT_EQ(row_on("cpu"), "");
}

TEST_F(Residency, OtherComputationsReadDeferredWeights) {
  Training training;
  Training validation;
  Training on_cpu(Device::kCpu);
  validation.run(1);
  gpu::defer_outputs();
  training.run(3);
  validation.inputs = on_cpu.inputs = training.inputs;
  EXPECT_EQ(validation.traffic_of([&] { validation.run(1); })[2], 32);
  on_cpu.run(1);
  EXPECT_TRUE(validation.has_taken(4) && on_cpu.has_taken(4) && training.has_taken(3));
}

TEST_F(Residency, AHostThatCopiesOutputsGetsThemFilled) {
  Training training;
  gpu::defer_outputs();
  for (int i = 0; i < 5; ++i) {
    training.run(1);
    training.inputs[0] = training.inputs[0].clone();
  }
  EXPECT_TRUE(training.has_taken(5));
}

TEST_F(Residency, AStaleBufferIsFilledToFeedAShapeOrToPassThrough) {
  const Tensors start = {list<int32_t>({1}), list<int32_t>({1})};
  Computation doubling(
      "doubling",
      generic_graph(
          start,
          [](Builder& b, const Values& in) {
            return Values{apply(b, Function::kAdd, {in[0], in[0]}), apply(b, Function::kAdd, {in[1], in[1]})};
          }),
      {}, {Device::kGpu, {true, true}});
  Computation reader("reader",
                     generic_graph(start,
                                   [](Builder& b, const Values& in) {
                                     return Values{b.add(kBroadcastTo, {b.index(7), in[0]}), in[1]};
                                   }),
                     {}, {Device::kGpu});
  reader(Tensors{list<int32_t>({16}), start[1]});  // So that no check fills the inputs.
  gpu::defer_outputs();
  Tensors state = start;
  for (int i = 0; i < 4; ++i) state = doubling(state);
  const Tensors outputs = reader(state);
  EXPECT_EQ(outputs[0].shape(), Shape{16});
  EXPECT_EQ(outputs[1].number(0), 16);
}

TEST_F(Residency, UnchangedWeightsAreUploadedTwiceAtMost) {
  Training prediction;
  prediction.inputs[2] = random({8});
  for (int i = 0; i < 2; ++i) prediction.step(prediction.inputs);
  EXPECT_EQ(prediction.traffic_of([&] { prediction.step(prediction.inputs); })[2], 32);
  prediction.inputs[0] = Tensor::filled(DType::kFloat32, {kWeights}, 5);
  EXPECT_EQ(prediction.step(prediction.inputs)[0].number(0), 6);
}

TEST_F(Residency, UnifiedMemoryCopiesNoWeights) {
  vulkan::options().unified = true;
  if (!vulkan::Adapter::shared().is_unified()) GTEST_SKIP() << "The device does not share the host's memory";
  Training training;
  training.run(4);
  EXPECT_EQ(training.traffic_of([&] { training.run(10); }), (Dims{0, 10, 320, 360}));
  EXPECT_TRUE(training.has_taken(14));

  gpu::defer_outputs();
  vulkan::options().wipe = 3;
  training.run(5);
  EXPECT_TRUE(training.has_taken(19));
  EXPECT_THAT(messages::take(), HasSubstr("no step was lost"));
}

class UnifiedMemory : public WithGpu {
 protected:
  static constexpr int64_t kLarge = (1 << 19) + 3;

  void SetUp() override {
    WithGpu::SetUp();
    if (IsSkipped()) return;
    vulkan::options().unified = true;
    if (!vulkan::Adapter::shared().is_unified())
      GTEST_SKIP() << "The device does not share the host's memory";
  }

  // The bytes that are copied in for a large batch which starts so far into a page, and is freed afterwards.
  static int64_t copied_of_batch(Training& training, int64_t offset) {
    const Buffer pages = allocate_buffer(4 * kLarge + offset);
    Tensors inputs = training.inputs;
    inputs[2] = Tensor(DType::kFloat32, {kLarge}, Buffer(pages, pages.get() + offset));
    Tensor expected(DType::kFloat32, {kLarge});
    for (int64_t i = 0; i < kLarge; ++i)
      expected.data<float>()[i] = 2 * (inputs[2].data<float>()[i] = static_cast<float>(i + offset));
    for (int i = 0; i < 2; ++i) training.step(inputs);  // These also upload the constants and the weights.
    const int64_t copied = training.traffic_of([&] { EXPECT_TRUE(training.step(inputs)[2] == expected); })[2];
    inputs.clear();
    EXPECT_EQ(pages.use_count(), 1) << "the import has outlived the call";
    return copied;
  }
};

TEST_F(UnifiedMemory, ALargeBatchIsReadWhereItIs) {
  Training training;
  training.run(2);
  for (const int64_t offset : {0, 256, 3840}) EXPECT_EQ(copied_of_batch(training, offset), 0) << offset;
}

TEST_F(UnifiedMemory, ABatchThatCannotBeImportedIsCopied) {
  Training training;
  training.run(2);
  EXPECT_EQ(copied_of_batch(training, 4), 4 * kLarge);
  vulkan::options().refuse_imports = true;
  EXPECT_EQ(copied_of_batch(training, 0), 4 * kLarge);
}

TEST_F(UnifiedMemory, LargeWeightsFromElsewhereAreImportedForGood) {
  Training prediction(Device::kGpu, kLarge);
  prediction.inputs[2] = random({8});
  for (int i = 0; i < 4; ++i) prediction.step(prediction.inputs);
  EXPECT_LT(prediction.step.gpu_tally()->bytes_to_gpu, kLarge);
  const Dims traffic =
      prediction.traffic_of([&] { EXPECT_EQ(prediction.step(prediction.inputs)[0].number(kLarge - 1), 1); });
  EXPECT_EQ(traffic.slice(0, 3), (Dims{0, 1, 32}));
}

TEST_F(Residency, CollectedOutputsDoNotKeepTheWeights) {
  for (const bool is_unified : {false, true}) {
    vulkan::options().unified = is_unified;
    Training training(Device::kGpu, 1 << 18);
    training.run(3);
    const int64_t before = gpu::memory_use().current;
    Tensors losses;
    for (int i = 0; i < 10; ++i) {
      const Tensors outputs = training.step(training.inputs);
      std::copy_n(outputs.begin(), 2, training.inputs.begin());
      losses.push_back(outputs[2]);
    }
    EXPECT_GT(before, 1 << 20);
    EXPECT_EQ(gpu::memory_use().current, before);
  }
}

using GpuRuns = WithGpu;

TEST_F(GpuRuns, ALongOneIsCutIntoSubmits) {
  vulkan::options().submit_microseconds = 1;
  const Tensors inputs = {random({50, 50})};
  const auto recipe = [](Builder& b, const Values& in) {
    Value value = in[0];
    for (int i = 0; i < 3; ++i)
      value = apply(b, Function::kAdd, {b.add(kTranspose, {value, b.indices({1, 0})}), value});
    return Values{value};
  };
  Computation turns("turns", generic_graph(inputs, recipe), {}, {Device::kGpu});
  EXPECT_TRUE(near(turns(inputs)[0], plainly(inputs, recipe)[0]));
  EXPECT_GT(turns.gpu_tally()->submits, 1);
  EXPECT_EQ(turns.gpu_tally()->submits, turns.gpu_tally()->dispatches);
}

TEST_F(GpuRuns, ManyThreadsAtOnce) {
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      Training training;
      for (int i = 1; i <= 10; ++i) {
        gpu::defer_outputs();
        training.run(3);
        EXPECT_TRUE(training.has_taken(3 * i));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(GpuRuns, AForkedChildGoesOnOnTheCpu) {
  Training training;
  training.run(2);
  const pid_t child = fork();
  if (child == 0) {
    training.run(2);
    _exit(training.has_taken(4) && training.gpu_calls() == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(GpuRuns, AHiddenGpuIsNotUsed) {
  Training training;
  gpu::hide(true);
  training.run(1);
  EXPECT_EQ(training.gpu_calls(), 0);
  EXPECT_THAT(row_on("cpu"), HasSubstr("the GPU is hidden"));
}

TEST_F(GpuRuns, NoVulkanIsAnErrorOnlyIfTheGpuIsDemanded) {
  vulkan::options().absent = true;
  EXPECT_THAT([] { Training().run(1); },
              testing::ThrowsMessage<Error>(HasSubstr("no usable GPU: Vulkan is not installed")));
  Training training(Device::kAuto);
  training.run(3);
  EXPECT_TRUE(training.has_taken(3));
  EXPECT_EQ(gpu::name(), std::nullopt);
}

using GpuFaults = WithGpu;

TEST_F(GpuFaults, BadDataGetsTheCpusError) {
  const auto inputs = [](int32_t id) { return Tensors{random({4, 3}), list<int32_t>({id})}; };
  const auto recipe = [](Builder& b, const Values& in) {
    return b.add_all(kGather, {in[0], in[1], b.index(0)}, {{"batch_dims", 0}});
  };
  Computation lookup("lookup", generic_graph(inputs(0), recipe), {}, {Device::kGpu});
  lookup(inputs(3));
  EXPECT_THAT([&] { lookup(inputs(4)); }, testing::ThrowsMessage<Error>(HasSubstr("is not in [0, 4)")));
  lookup(inputs(2));
  EXPECT_EQ(lookup.gpu_tally()->calls, 2);
}

TEST_F(GpuFaults, WrongResultsNeverGetOut) {
  vulkan::options().corrupt = 1;
  Training training;
  training.run(3);
  EXPECT_TRUE(training.has_taken(3));
  EXPECT_EQ(training.gpu_calls(), 0);
  EXPECT_THAT(messages::take(),
              HasSubstr("results for WrongResultsNeverGetOut differ from the CPU's (output 0"));
}

TEST_F(GpuFaults, BatchesPastTheBudgetRunOnTheCpu) {
  gpu::limit_memory(8 << 20);
  Training training;
  gpu::defer_outputs();
  for (const int64_t batch : {1 << 10, 1 << 21, 1 << 22, 1 << 10}) training.run(3, batch);
  EXPECT_TRUE(training.has_taken(12));
  EXPECT_EQ(training.gpu_calls(), 6);
  const std::string said = messages::take();
  EXPECT_THAT(said, AllOf(HasSubstr("ran out of memory"), HasSubstr("the budget is 8388608")));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

// Seven steps, of which the fifth meets a fault. Gives the warning.
std::string meet_fault(int64_t& countdown, int surviving_steps) {
  countdown = 5;
  Training training;
  gpu::defer_outputs();
  training.run(7);
  EXPECT_TRUE(training.has_taken(surviving_steps));
  EXPECT_EQ(training.gpu_calls(), 4);
  std::string said = messages::take();
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
  return said;
}

TEST_F(GpuFaults, TheDriverRunsOutOfMemory) {
  EXPECT_THAT(meet_fault(vulkan::options().exhaust, 7), HasSubstr("ran out of memory"));
}

TEST_F(GpuFaults, ALostDeviceThatCanBeReadLosesNothing) {
  EXPECT_THAT(meet_fault(vulkan::options().lose, 7), HasSubstr("no step was lost"));
}

TEST_F(GpuFaults, OneThatCannotGoesBackToTheBackup) {
  if (vulkan::Adapter::shared().is_unified()) GTEST_SKIP() << "Unified memory can always be read";
  EXPECT_THAT(meet_fault(vulkan::options().wipe, 4), HasSubstr("3 steps were lost"));
}

TEST_F(GpuFaults, AHangEnds) {
  EXPECT_THAT(meet_fault(vulkan::options().hang, vulkan::Adapter::shared().is_unified() ? 7 : 4),
              HasSubstr("did not answer within"));
}

TEST_F(GpuFaults, AnOldBackupIsRenewed) {
  Training training;
  gpu::defer_outputs();
  training.run(5);
  vulkan::options().backup_milliseconds = 1;
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  training.run(1);
  vulkan::options().wipe = 1;
  training.run(1);
  EXPECT_TRUE(training.has_taken(7));
  EXPECT_THAT(messages::take(), HasSubstr("no step was lost"));
}

TEST(Comparison, TellsRoundingFromErrors) {
  const Tensors inputs = {random({1000}, 1, 2)};
  // The second output is zero in theory, scaled up as by Adam.
  const auto compute = [](Operands in, float divisor) {
    Tensors out = {in[0].clone(), in[0].clone()};
    for (float& x : out[1].values<float>()) x = (x / divisor * divisor - x) * 1e7F;
    return out;
  };
  const auto mismatch = [&](const Tensors& outputs) {
    return runtime::find_mismatch(inputs, {false}, outputs, [&](Operands in) { return compute(in, 41); })
        .value_or("");
  };
  Tensors outputs = compute(inputs, 47);
  EXPECT_FALSE(near(outputs[1], compute(inputs, 41)[1], {.of_largest = 0.5}));
  EXPECT_EQ(mismatch(outputs), "");
  outputs[0].data<float>()[17] += 0.1F;
  EXPECT_THAT(mismatch(outputs), HasSubstr("output 0, float32[1000], is off by 0.1"));
  outputs[0].data<float>()[17] = kNan;
  EXPECT_THAT(mismatch(outputs), HasSubstr("has 1 other elements"));
}

TEST(Comparison, FloatsTooLargeToBeIdsGetNoise) {
  const Tensors inputs = {list<float>({1e30F, 1.000001e30F})};
  const auto difference = [](Operands in) {
    return Tensors{list<float>({in[0].data<float>()[1] - in[0].data<float>()[0]})};
  };
  EXPECT_FALSE(runtime::find_mismatch(inputs, {false}, Tensors{list<float>({1.1e24F})}, difference));
  EXPECT_TRUE(runtime::find_mismatch(inputs, {false}, Tensors{list<float>({1e29F})}, difference));
}

// Each test has weights of another size class, and so verdicts of its own.
class Auto : public WithGpu {
 protected:
  void SetUp() override {
    WithGpu::SetUp();
    vulkan::options().hardware = vulkan::options().eager = true;
  }

  static void run_through_trial(Training& training, int64_t batch = 8) {
    training.run(2, batch);
    runtime::Trial::wait_for_all();
    training.run(2, batch);
  }
};

TEST_F(Auto, KeepsTheFasterAndRemembers) {
  vulkan::options().flatter = true;
  Training training(Device::kAuto, 100);
  run_through_trial(training);
  training.run(1, 1000);  // More data needs no trial.
  EXPECT_TRUE(training.has_taken(5));
  EXPECT_EQ(training.gpu_calls(), 3);
  EXPECT_THAT(messages::take(),
              testing::MatchesRegex("Wootz runs KeepsTheFasterAndRemembers on the GPU .*: a call took "
                                    "[0-9.]+ ms on the GPU and [0-9.]+ ms on the CPU.\n"));
  EXPECT_THAT(row_on("gpu"), testing::Not(HasSubstr("null")));

  vulkan::options().eager = false;
  Training later(Device::kAuto, 100);
  later.run(1);
  EXPECT_EQ(later.gpu_calls(), 4);  // They share a tally.
  EXPECT_THAT(messages::take(), HasSubstr("in an earlier run"));
}

TEST_F(Auto, AnotherDriversVerdictIsTriedAgain) {
  Training training(Device::kAuto, 200);
  training.inputs[2] = random({8});
  const std::string key = runtime::Verdict::key(training.step.graph(),
                                                runtime::SizeClass::of(training.inputs, {true, true, false}));
  runtime::Verdict{2, 1, "an old driver"}.remember(key);
  training.run(2);
  EXPECT_EQ(training.gpu_calls(), 0);
  runtime::Trial::wait_for_all();
  training.run(1);
  const runtime::Verdict verdict = runtime::Verdict::recall(key).value();
  EXPECT_EQ(verdict.driver, vulkan::Adapter::shared().driver);
  EXPECT_EQ(training.gpu_calls(), verdict.is_gpu() ? 1 : 0);
  EXPECT_THAT(messages::take(), HasSubstr(verdict.is_gpu() ? "on the GPU (" : "on the CPU: a call took"));
  EXPECT_TRUE(training.has_taken(3));
}

TEST_F(Auto, AShortRunTriesNothing) {
  vulkan::options().eager = false;
  vulkan::options().exhaust = 1;  // The first run on the GPU would count it down.
  Training training(Device::kAuto, 400);
  for (int64_t batch = 1; batch < 20; ++batch) run_through_trial(training, batch);
  EXPECT_EQ(vulkan::options().exhaust, 1);
  EXPECT_THAT(row_on("cpu"), HasSubstr("not run long enough"));
}

TEST_F(Auto, ATrialKeepsNoneOfANativeCallersData) {
  const Tensors inputs = {random({6400}), random({}), random({8})};
  Computation step("native", generic_graph(inputs, train_step), {true, true},
                   {.device = Device::kAuto, .is_native = true});
  const std::lock_guard hold_up(runtime::Residency::shared().turn());
  for (int i = 0; i < 2; ++i) step(inputs);
  EXPECT_EQ(runtime::Trial::count(), 1);
  EXPECT_EQ(inputs[2].buffer().use_count(), 1);
}

TEST_F(Auto, ATrialStartsNoRunThatItCannotAfford) {
  const Tensors inputs = {random({1 << 20}), random({}), random({8})};
  runtime::Trial::Subject subject = {
      .graph = std::make_shared<const Graph>(generic_graph(inputs, train_step)),
      .inputs = inputs,
      .weights = std::vector<bool>(3),
      .deferrable = std::vector<bool>(3),
      .allowed_seconds = 1e3};
  const auto outcome = [&] {
    const runtime::Trial trial(subject);
    runtime::Trial::wait_for_all();
    return *trial.outcome();
  };
  EXPECT_TRUE(outcome().gpu_seconds.has_value());
  if (!vulkan::Adapter::shared().limits.is_software) GTEST_SKIP() << "A real device's runs cost too little";
  subject.allowed_seconds = 0.7;
  vulkan::options().exhaust = 1;  // A run would count it down.
  EXPECT_FALSE(outcome().gpu_seconds.has_value());
  EXPECT_EQ(vulkan::options().exhaust, 1);
}

TEST_F(Auto, AFailedTrialIsOnlyAReason) {
  vulkan::options().exhaust = 1;
  Training training(Device::kAuto, 800);
  run_through_trial(training);
  EXPECT_TRUE(training.has_taken(4));
  EXPECT_THAT(row_on("cpu"), HasSubstr("failed to allocate memory"));
}

TEST_F(Auto, AnExitWaitsForTheTrialBeforeAnyHandlerRuns) {
  const auto exit_in_a_trial = [] {
    Training training(Device::kAuto, 3200);
    training.run(2);
    // As a driver's would, this comes after the trial has started.
    std::atexit([] {
      const int running = runtime::Trial::count();
      std::filesystem::remove_all(std::getenv("XDG_CACHE_HOME"));  // The harness's own, for this process.
      _exit(running);
    });
    std::exit(7);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_in_a_trial(), testing::ExitedWithCode(0), "");
}

TEST_F(Auto, UnderDeterminismARuleChooses) {
  gpu::choose_by_rule(true);
  vulkan::options().flatter = true;
  Training small(Device::kAuto, 1600);
  run_through_trial(small);
  EXPECT_EQ(small.gpu_calls(), 0);
  EXPECT_THAT(row_on("cpu"), HasSubstr("by the fixed rule"));
  Training large(Device::kAuto, 1 << 24);
  large.run(1);
  EXPECT_EQ(large.gpu_calls(), 1);
}

TEST(Allowance, TrialsCostUnderOneTwentiethOfAnyRun) {
  for (const int cpus : {1, 2, 16}) {
    runtime::Allowance allowance(cpus);
    double calls = 0;
    double trials = 0;
    for (int call = 0; call < 10000; ++call) {
      allowance.earn(0.01);
      calls += 0.01;
      if (allowance.seconds() < 0.5) continue;
      const double overrun = 1.5 * allowance.seconds();
      allowance.spend(overrun);
      trials += overrun / cpus;
      ASSERT_LT(trials, 0.05 * calls);
    }
    EXPECT_GT(trials, 0.025 * calls);
  }
}

}  // namespace
}  // namespace wootz::test

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/thread_pool.h"
#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "runtime/computation.h"

namespace wootz::test {
namespace {

using namespace ir;
using runtime::Computation;

Values doubling(Builder& builder, const Values& inputs) {
  return {apply(builder, Function::kAdd, {inputs[0], inputs[0]})};
}

// The report's line for a computation.
std::string reported(const std::string& name) {
  const std::string json = runtime::report::json();
  const size_t start = json.find("{\"name\": \"" + name + '"');
  return start == std::string::npos ? "" : json.substr(start, json.find(", \"seconds\"", start) - start);
}

TEST(Runtime, CompilesOnceForEachShapeAndStaticValue) {
  const auto inputs = [](int32_t rows) { return Tensors{random({12}), list<int32_t>({rows, -1})}; };
  Computation reshape("reshape", generic_graph(inputs(1), [](Builder& b, const Values& in) {
                        return b.add_all(kReshape, in);
                      }));
  for (const int32_t rows : {2, 3, 2, 3})
    EXPECT_EQ(reshape(inputs(rows))[0].shape(), (Shape{rows, 12 / rows}));
  EXPECT_THROW(reshape(inputs(5)), Error);
  EXPECT_EQ(reported("reshape"),
            R"({"name": "reshape", "device": "cpu", "calls": 4, "ops": 1, "kernels": 0, "compilations": 2)");
}

TEST(Runtime, TheCacheIsBounded) {
  Computation twice("bounded", generic_graph({random({})}, doubling));
  const auto limit = static_cast<int64_t>(Computation::kMaxPrograms);
  for (int64_t size = 0; size <= limit; ++size) twice(Tensors{random({size})});
  twice(Tensors{random({limit})});
  twice(Tensors{random({0})});
  EXPECT_TRUE(reported("bounded").ends_with(text("\"compilations\": ", limit + 2))) << reported("bounded");
}

TEST(Runtime, ResultsAreRecycledOnlyOnceDropped) {
  const Tensors inputs = {random({100000})};
  auto twice = std::make_unique<Computation>("recycled", generic_graph(inputs, doubling));
  const Tensor kept = (*twice)(inputs)[0];
  const std::byte* dropped = (*twice)(inputs)[0].data();
  EXPECT_NE(dropped, kept.data());
  EXPECT_EQ((*twice)(inputs)[0].data(), dropped);
  twice = nullptr;
  EXPECT_TRUE(near(kept, plainly(inputs, doubling)[0]));
}

TEST(Runtime, ManyThreadsAtOnce) {
  const Tensors inputs = {random({200000})};
  const Tensor expected = plainly(inputs, doubling)[0];
  Computation twice("threads", generic_graph(inputs, doubling));
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 50; ++i) EXPECT_TRUE(twice(inputs)[0] == expected);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The threads compile, take turns with the pool, replace each other's packed weights and drop each other's
// results. The numbers are small integers, so every sum is exact.
TEST(Runtime, ManyThreadsWithChangingShapesAndWeights) {
  const auto product = [](Builder& b, const Values& in) {
    return Values{b.add(kMatmul, in, {{"transpose_a", false}, {"transpose_b", false}})};
  };
  constexpr int64_t kSide = 96;
  const Tensors weights = {Tensor::filled(DType::kFloat32, {kSide, kSide}, 1),
                           Tensor::filled(DType::kFloat32, {kSide, kSide}, 2)};
  Computation multiply("changing", generic_graph(weights, product), {false, true}, {settings::Device::kCpu});
  std::mutex mutex;
  Tensor latest;
  std::vector<std::thread> threads(4);
  for (int number = 0; number < std::ssize(threads); ++number) {
    threads[number] = std::thread([&, number] {
      for (int i = 0; i < 24; ++i) {
        const Shape shape = {48 + (i + number) % 5, kSide};
        const int choice = (i + number) / 8 % 2;
        const Tensor result =
            multiply(Tensors{Tensor::filled(DType::kFloat32, shape, i), weights[choice]})[0];
        EXPECT_TRUE(result == Tensor::filled(DType::kFloat32, shape, kSide * i * (choice + 1.0)));
        const std::lock_guard lock(mutex);
        latest = result;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Runtime, AForkedChildComputes) {
  const Tensors inputs = {random({200000})};
  Computation twice("fork", generic_graph(inputs, doubling));
  const Tensor expected = twice(inputs)[0];
  const pid_t child = fork();
  if (child == 0) _exit(twice(inputs)[0] == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Runtime, TooLargeAResultIsAnErrorNotACrash) {
  const Tensors inputs = {random({})};
  Computation fill("huge", generic_graph(inputs, [](Builder& b, const Values& in) {
                     return b.add_all(kBroadcastTo, {in[0], b.indices({1 << 23, 1 << 23})});
                   }));
  try {
    fill(inputs);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kOutOfMemory);
  }
}

TEST(Report, EscapesNames) {
  runtime::report::leave_to_tensorflow("a\"b", "c\\\n", 2);
  EXPECT_NE(runtime::report::json().find(R"({"op": "a\u0022b", "reason": "c\u005c\u000a", "count": 2})"),
            std::string::npos);
}

TEST(Store, KeepsWhatComesAgainAndDropsWhatChanges) {
  Store store;
  int derivations = 0;
  const auto find = [&](const Tensor& weights) {
    return store.find("key", {&weights, 1}, {0}, 4, [&](std::byte*) { ++derivations; }) != nullptr;
  };
  const Tensor first = random({3});
  const Tensor second = random({3});
  EXPECT_EQ((std::vector{find(first), find(first), find(first)}), (std::vector{false, true, true}));
  EXPECT_EQ(first.buffer().use_count(), 2);
  EXPECT_FALSE(find(second));
  EXPECT_EQ(first.buffer().use_count(), 1);
  EXPECT_EQ(derivations, 1);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(5);
  for (int64_t count = 0; count < 300; ++count) {
    const Team team(pool);
    std::vector<int> runs(count);
    for (int loop = 0; loop < 10; ++loop) team.for_each(count, [&](int64_t task, int) { ++runs[task]; });
    ASSERT_EQ(runs, std::vector(count, 10));
  }
}

TEST(ThreadPool, ThrowsTheLowestTasksError) {
  ThreadPool pool(3);
  const Team team(pool);
  try {
    team.for_each(90, [](int64_t task, int) { require(task % 20 != 19, task); });
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "19");
  }
}

}  // namespace
}  // namespace wootz::test

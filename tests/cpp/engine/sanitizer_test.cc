// Faults made on purpose, where the engine's own management of memory and threads could hide them from the
// sanitizers. `make test-sanitizers` runs these.

#include "base/sanitizers.h"
#include "base/thread_pool.h"
#include "engine/harness.h"
#include "ir/ops/custom.h"
#include "ir/ops/elementwise.h"
#include "runtime/computation.h"

namespace wootz::test {
namespace {

using namespace ir;

template <bool kIsPresent>
class Sanitizer : public testing::Test {
  void SetUp() override {
    if (!kIsPresent) GTEST_SKIP() << "The engine is built without this sanitizer.";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }
};

using AddressSanitizer = Sanitizer<kHasAddressSanitizer>;
using ThreadSanitizer = Sanitizer<kHasThreadSanitizer>;

// Runs `kernel` between two other steps, so that its operand and its result lie in the arena.
Tensor run_between_steps(int64_t count, const std::function<void(Operands, Results)>& kernel) {
  static int registered = 0;
  const CustomOp op = {text("sanitized_", registered++),
                       {DType::kFloat32},
                       {DType::kFloat32},
                       [](const Shapes& shapes) { return shapes; },
                       kernel};
  register_custom(op);
  const Tensors inputs = {random({count})};
  const auto recipe = [&](Builder& b, const Values& in) {
    const Value result = b.add(kCustom, {apply(b, Function::kExp, in)}, custom_attributes(op));
    return Values{apply(b, Function::kExp, {result})};
  };
  return runtime::Computation("sanitized", generic_graph(inputs, recipe), {},
                              {settings::Device::kCpu})(inputs)[0];
}

TEST_F(AddressSanitizer, SeesAKernelLeaveItsPartOfTheArena) {
  const auto copy = [](int64_t surplus) {
    run_between_steps(5, [=](Operands in, Results out) {
      for (int64_t i = 0; i < in[0].count() + surplus; ++i) out[0].data<float>()[i] = in[0].data<float>()[i];
    });
  };
  copy(0);
  EXPECT_DEATH(copy(1), "use-after-poison");
}

TEST_F(AddressSanitizer, SeesTheUseOfARecycledResult) {
  const auto pool = std::make_shared<runtime::BufferPool>();
  constexpr int64_t kBytes = 1 << 20;
  pool->allow(kBytes);
  volatile std::byte* const dropped = pool->take(kBytes).get();
  EXPECT_DEATH(*dropped = {}, "use-after-poison");
}

TEST_F(ThreadSanitizer, SeesARaceBetweenTheTwoShortestTasks) {
  const auto race = [] {
    ThreadPool pool(2);
    int64_t shared = 0;
    Team(pool).for_each(2, [&](int64_t task, int) { shared = task; });
    std::exit(0);
  };
  EXPECT_DEATH(race(), "data race");
}

}  // namespace
}  // namespace wootz::test

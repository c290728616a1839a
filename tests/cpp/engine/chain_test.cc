// The limits of the GPU's chains, and how they share dispatches.

#include "engine/harness.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "passes/passes.h"
#include "vulkan/plan.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

vulkan::Plan plan_of(const Tensors& inputs, const Recipe& recipe, const vulkan::Limits& limits = {}) {
  const Graph graph = passes::optimize(
      passes::specialize(generic_graph(inputs, recipe), inputs), [](const char*, const Graph&) {}, 0);
  return vulkan::make_plan(graph, passes::plan_memory(graph), limits);
}

Value sum(Builder& builder, Value x, const Dims& axes) {
  return builder.add(kReduce, {x, builder.indices(axes)}, {{"function", kAdd}, {"keep_dims", false}});
}

Value product(Builder& builder, Value a, Value b) {
  return builder.add(kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}

TEST(Chains, IndependentOnesShareADispatch) {
  const Tensors inputs = {random({5}), random({300, 7}), random({2, 3, 4}), random({1000})};
  const Recipe recipe = [](Builder& b, const Values& in) {
    return Values{apply(b, kTanh, {in[0]}), sum(b, in[1], {1}), apply(b, kMultiply, {in[2], in[2]}),
                  sum(b, in[3], {0})};
  };
  EXPECT_EQ(plan_of(inputs, recipe).dispatches.size(), 1);
  EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 64 * kEpsilon}));
}

TEST(Chains, AProductRunsItsChain) {
  const Tensors inputs = {random({300, 9}), random({9, 250}), random({250})};
  const Recipe recipe = [](Builder& b, const Values& in) {
    return Values{apply(b, kTanh, {apply(b, kAdd, {product(b, in[0], in[1]), in[2]})})};
  };
  EXPECT_EQ(plan_of(inputs, recipe).dispatches.size(), 1);
  EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 16 * kEpsilon}));
}

TEST(Chains, TakeMoreInputsThanThereAreWindows) {
  Tensors inputs;
  for (int i = 0; i < 3 * vulkan::kWindows; ++i) inputs.push_back(random({33}));
  EXPECT_TRUE(agrees(inputs, [](Builder& b, const Values& in) {
    Value total = in[0];
    for (const Value x : in) total = apply(b, kMaximum, {apply(b, kNegate, {total}), x});
    return Values{total};
  }));
}

TEST(Chains, TakeAnyNumberOfLiveValues) {
  for (const int count : {3, 10, 40, 100}) {
    const Recipe recipe = [=](Builder& b, const Values& in) {
      Values steps = {in[0]};
      for (int i = 0; i < count; ++i) steps.push_back(apply(b, kAdd, {steps.back(), in[0]}));
      Value total = steps.back();
      for (int i = count - 1; i > 0; --i) total = apply(b, kSubtract, {steps[i], total});
      return Values{total};
    };
    EXPECT_TRUE(agrees({random({70})}, recipe)) << count;
  }
}

TEST(Chains, ATensorPastTheDevicesRangeIsRefused) {
  const Recipe negated = [](Builder& b, const Values& in) { return Values{apply(b, kNegate, in)}; };
  EXPECT_EQ(plan_of({random({1024})}, negated, {.window_bytes = 4096}).dispatches.size(), 1);
  try {
    plan_of({random({1025})}, negated, {.window_bytes = 4096});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kUnsupported);
    EXPECT_STREQ(error.what(), "a tensor has 4100 bytes, and a kernel on this GPU can reach 4096");
  }
}

TEST(Chains, LongWorkIsCutIntoDispatches) {
  const Tensors inputs = {Tensor(DType::kFloat32, {2048, 2048})};
  const Recipe squared = [](Builder& b, const Values& in) { return Values{product(b, in[0], in[0])}; };
  const vulkan::Plan plan = plan_of(inputs, squared, {.cores = 2});
  ASSERT_GT(plan.dispatches.size(), 4);
  uint32_t next = 0;
  for (const vulkan::Dispatch& dispatch : plan.dispatches) {
    EXPECT_EQ(dispatch.parameters[0], next);
    next += dispatch.groups;
  }
}

}  // namespace
}  // namespace wootz::test

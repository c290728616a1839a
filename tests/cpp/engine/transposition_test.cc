#include "engine/harness.h"
#include "ir/ops/layout.h"
#include "passes/passes.h"
#include "vulkan/plan.h"

namespace wootz::test {
namespace {

using namespace ir;

TEST(Transposition, LargeOnesGoInTiles) {
  const std::vector<std::pair<Shape, Dims>> cases = {
      {{301, 259}, {1, 0}}, {{5, 33, 31, 17}, {0, 3, 1, 2}}, {{40, 3, 7, 2, 65}, {3, 4, 2, 1, 0}}};
  for (const auto& entry : cases) {
    const auto recipe = [&](Builder& b, const Values& in) {
      return b.add_all(kTranspose, {in[0], b.indices(entry.second)});
    };
    const Tensors inputs = {random(entry.first)};
    const Graph graph = passes::prune(passes::specialize(generic_graph(inputs, recipe), inputs));
    const vulkan::Plan plan = vulkan::make_plan(graph, passes::plan_memory(graph), {});
    EXPECT_EQ(plan.dispatches.at(0).shader, "transposition");
    EXPECT_TRUE(agrees(inputs, recipe)) << text(entry.first);
  }
}

}  // namespace
}  // namespace wootz::test

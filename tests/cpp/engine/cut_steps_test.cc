#include "engine/harness.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/slicing.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

using namespace ir;
using namespace ir::recurrent;

constexpr int64_t kBatch = 3, kSteps = 7, kInputs = 2, kUnits = 5;

struct Reading {
  Dims picked;
  bool reads_states = false;
};

// A masked LSTM in both directions, of whose joined outputs some steps are read. Checks the results, and
// returns the steps that each direction takes.
Dims steps_taken(const Reading& reading) {
  Tensor mask(DType::kBool, {kBatch, kSteps});
  for (int i = 0; i < mask.count(); ++i) mask.data<bool>()[i] = i % 4 != 1;
  const Tensors inputs = {random({kBatch, kSteps, kInputs}), random({kInputs, 4 * kUnits}),
                          random({kUnits, 4 * kUnits}), random({kBatch, kUnits}), mask};
  const Recipe recipe = [&](Builder& b, const Values& in) {
    const Value none = b.constant(Tensor(DType::kFloat32, {0}));
    const Values operands = {in[0], in[1], in[2], none, none, in[3], in[3], in[4], none, none};
    const auto run = [&](bool reverse) {
      return b.add_all(kRecurrent, operands,
                       RecurrentOptions{.reverse = reverse, .sequences = true}.attributes());
    };
    const Values forward = run(false), backward = run(true);
    const Value in_time = b.add(kReverse, {backward[kOutput], b.indices({1})});
    const Value joined = b.add(kConcat, {forward[kOutput], in_time, b.index(2)});
    const Value time_major = b.add(kTranspose, {joined, b.indices({1, 0, 2})});
    Values outputs = {
        b.add(kGather, {time_major, b.indices(reading.picked), b.index(0)}, {{"batch_dims", int64_t{0}}})};
    if (reading.reads_states) outputs.push_back(backward[kC]);
    return outputs;
  };
  EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 16 * kSteps * kEpsilon}));

  const Graph graph = passes::cut_steps(passes::specialize(generic_graph(inputs, recipe), inputs));
  Dims taken;
  for (const Node& node : graph.nodes()) {
    if (node.is(kRecurrent)) taken.push_back(graph.shape(node.operands[kX])[1]);
  }
  return taken;
}

TEST(CutSteps, EachDirectionEndsAtTheLastStepThatIsRead) {
  EXPECT_EQ(steps_taken({{6}}), (Dims{7, 1}));
  EXPECT_EQ(steps_taken({{0}}), (Dims{1, 7}));
  EXPECT_EQ(steps_taken({{4, 2}}), (Dims{5, 5}));
}

TEST(CutSteps, ALastStateNeedsAllSteps) { EXPECT_EQ(steps_taken({{5}, true}), (Dims{6, 7})); }

TEST(CutSteps, SoDoesAPartOfOneThatIsJoinedToAStep) {
  const Tensors inputs = {random({kBatch, kSteps, kInputs}), random({kInputs, 4 * kUnits}),
                          random({kUnits, 4 * kUnits}), random({kBatch, kUnits})};
  const Recipe recipe = [](Builder& b, const Values& in) {
    const Value none = b.constant(Tensor(DType::kFloat32, {0}));
    const Value no_mask = b.constant(Tensor(DType::kBool, {0}));
    const Values layer =
        b.add_all(kRecurrent, {in[0], in[1], in[2], none, none, in[3], in[3], no_mask, none, none},
                  RecurrentOptions{.sequences = true}.attributes());
    const Value first = b.add(kGather, {layer[kOutput], b.index(0), b.index(1)}, {{"batch_dims", 0}});
    const Value joined = b.add(kConcat, {first, layer[kH], b.index(1)});
    return Values{b.add(kSlice, {joined, b.indices({0, 1}), b.indices({-1, -1})})};
  };
  EXPECT_TRUE(agrees(inputs, recipe, {.absolute = 16 * kSteps * kEpsilon}));
}

}  // namespace
}  // namespace wootz::test

// Each loop is held to its steps written out by the test, so that rolling it is checked as well as its
// kernels.

#include "ir/ops/control.h"

#include "base/error.h"
#include "engine/harness.h"
#include "ir/interpreter.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

// Gives the next states, from the step's number and the states and invariants.
using Step = std::function<Values(Builder&, Value t, const Values&)>;
using Repeat = Values (*)(Builder&, int64_t steps, const Values& operands, const Step&);
using Looping = std::function<Values(Builder&, const Values& inputs, Repeat)>;

Region region_of(const Builder& outer, const Values& operands, const Recipe& recipe) {
  Builder builder(Graph::Kind::kGeneric);
  Values inputs;
  for (const Value operand : operands) inputs.push_back(builder.input({outer.dtype(operand)}));
  Values outputs = recipe(builder, inputs);
  return std::make_shared<const Graph>(std::move(builder).finish(std::move(outputs)));
}

Values as_loop(Builder& builder, int64_t steps, const Values& operands, const Step& step) {
  Values all = {builder.index(0)};
  all.insert(all.end(), operands.begin(), operands.end());
  const Region condition = region_of(builder, all, [&](Builder& inner, const Values& in) {
    return Values{apply(inner, kLess, {in[0], inner.index(steps)})};
  });
  const Region body = region_of(builder, all, [&](Builder& inner, const Values& in) {
    Values next = step(inner, in[0], {in.begin() + 1, in.end()});
    next.insert(next.begin(), apply(inner, kAdd, {in[0], inner.index(1)}));
    return next;
  });
  const Values results = builder.add_all(kLoop, all, {{"condition", condition}, {"body", body}});
  return {results.begin() + 1, results.end()};
}

Values written_out(Builder& builder, int64_t steps, const Values& operands, const Step& step) {
  Values now = operands;
  Values next;
  for (int64_t t = 0; t < steps; ++t) {
    next = step(builder, builder.index(t), now);
    std::ranges::copy(next, now.begin());
  }
  return next;
}

// Checks the loop, and gives the graph that would run it on three threads.
Graph check(const Tensors& inputs, const Looping& looping) {
  const Recipe rolled = [&](Builder& builder, const Values& in) { return looping(builder, in, as_loop); };
  const Tensors expected =
      plainly(inputs, [&](Builder& builder, const Values& in) { return looping(builder, in, written_out); });
  Graph graph = passes::optimize(
      passes::specialize(generic_graph(inputs, rolled), inputs), [](const char*, const Graph&) {}, 3);
  std::vector<Tensors> all = quickly(inputs, rolled);
  all.push_back(plainly(inputs, rolled));
  all.push_back(interpret(graph, inputs));
  for (const Tensors& results : all) {
    // Each step adds the rounding of a short sum.
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(near(results[i], expected[i], {.of_largest = 100 * kEpsilon})) << i;
  }
  return graph;
}

std::vector<Scan> scans_of(const Graph& graph) {
  std::vector<Scan> scans;
  for (const Node& node : graph.nodes()) {
    if (node.is(kScanLoop)) scans.push_back(Scan::of(node.attributes));
  }
  return scans;
}

// How often a graph has an op, be it fused or not.
int64_t count(const Graph& graph, const Op& op) {
  int64_t total = 0;
  for (const Node& node : graph.nodes())
    total += node.is(kFused) ? count(*node.attributes.get<Region>("body"), op) : node.is(op) ? 1 : 0;
  return total;
}

Value product(Builder& builder, Value a, Value b, bool transpose_a = false, bool transpose_b = false) {
  return builder.add(kMatmul, {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

Value sum_rows(Builder& builder, Value x) {
  return builder.add(kReduce, {x, builder.index(0)}, {{"function", kAdd}, {"keep_dims", false}});
}

Attributes of_floats() { return {{"dtype", DType::kFloat32}}; }

Value new_list(Builder& builder, int64_t length = 0) {
  return builder.add(kNewList, {builder.index(-1), builder.index(length), builder.index(-1)}, of_floats());
}

Value get(Builder& builder, Value items, Value index) {
  return builder.add(kGetItem, {items, index, builder.index(-1)}, of_floats());
}

Value set(Builder& builder, Value items, Value index, Value item) {
  return builder.add(kSetItem, {items, item, index}, {{"grows", false}});
}

Value stack(Builder& builder, Value items) {
  return builder.add(kStack, {items, builder.index(-1)}, {{"dtype", DType::kFloat32}, {"length", -1}});
}

// h = tanh(x[t] w + h u), and its gradients, which pop what the first loop pushed.
Looping recurrence(int64_t steps) {
  return [=](Builder& builder, const Values& in, Repeat repeat) {
    const Value rows = builder.add(kUnstack, {in[0], builder.index(-1)});
    const Values forward = repeat(
        builder, steps, {in[1], new_list(builder), new_list(builder), new_list(builder), rows, in[2], in[3]},
        [](Builder& b, Value t, const Values& s) {
          const Value x = get(b, s[4], t);
          const Value h = apply(b, kTanh, {apply(b, kAdd, {product(b, x, s[5]), product(b, s[0], s[6])})});
          return Values{h, b.add(kPush, {s[1], x}), b.add(kPush, {s[2], s[0]}), b.add(kPush, {s[3], h})};
        });
    const Values backward = repeat(
        builder, steps,
        {forward[0], in[2], in[3], sum_rows(builder, in[1]), forward[1], forward[2], forward[3], in[3]},
        [](Builder& b, Value, const Values& s) {
          const auto pop = [&](int i) { return b.add_all(kPop, {s[i], b.index(-1)}, of_floats()); };
          const Values x = pop(4);
          const Values before = pop(5);
          const Values after = pop(6);
          const Value slope =
              apply(b, kSubtract, {b.scalar(DType::kFloat32, 1), apply(b, kMultiply, {after[1], after[1]})});
          const Value z = apply(b, kMultiply, {s[0], slope});
          return Values{product(b, z, s[7], false, true),
                        apply(b, kAdd, {s[1], product(b, x[1], z, true)}),
                        apply(b, kAdd, {product(b, before[1], z, true), s[2]}),
                        apply(b, kAdd, {s[3], sum_rows(b, z)}),
                        x[0],
                        before[0],
                        after[0]};
        });
    return Values{stack(builder, forward[3]), backward[0], backward[1], backward[2], backward[3]};
  };
}

Tensors recurrence_inputs(int64_t steps, int64_t rows, int64_t units) {
  const double bound = 1 / std::sqrt(static_cast<double>(units));
  return {random({steps, rows, 9}), random({rows, units}), random({9, units}, -0.3, 0.3),
          random({units, units}, -bound, bound)};
}

TEST(Loop, LeavesOneProductInEachLoopOfARecurrence) {
  const Graph graph = check(recurrence_inputs(40, 29, 33), recurrence(40));
  const std::vector<Scan> scans = scans_of(graph);
  ASSERT_EQ(scans.size(), 2);
  for (const Scan& scan : scans) {
    EXPECT_EQ(count(*scan.body, kGemm), 1);
    EXPECT_EQ(scan.states().size(), 1);
    EXPECT_EQ(scan.rows, 29);
    EXPECT_EQ(scan.blocks(), 3);
    EXPECT_NE(scan.short_body, nullptr);
  }
  EXPECT_TRUE(scans[1].reverse);
  EXPECT_EQ(count(graph, kGemm), 3);
  EXPECT_NE(text(graph).find("scan"), std::string::npos);
}

TEST(Loop, TakesAnySizes) {
  for (const int64_t steps : {1, 2, 3}) {
    for (const int64_t rows : {0, 1, 4}) check(recurrence_inputs(steps, rows, 17), recurrence(steps));
  }
}

TEST(Loop, SharesOutLargeWeightsByColumns) {
  for (const Scan& scan : scans_of(check(recurrence_inputs(3, 6, 530), recurrence(3))))
    EXPECT_EQ(scan.blocks(), 1);
}

TEST(Loop, KeepsRowsTogetherThatMeet) {
  const Graph graph = check({random({60, 60})}, [](Builder& builder, const Values& in, Repeat repeat) {
    return repeat(builder, 30, in, [](Builder& b, Value, const Values& s) {
      const Value turned = b.add(kTranspose, {s[0], b.indices({1, 0})});
      return Values{apply(b, kSin, {apply(b, kMultiply, {turned, s[0]})})};
    });
  });
  EXPECT_EQ(scans_of(graph).at(0).blocks(), 1);
}

TEST(Loop, SwapsAndRepeatsStates) {
  check({random({5}), random({5}), random({5})}, [](Builder& builder, const Values& in, Repeat repeat) {
    return repeat(builder, 6, {in[0], in[1], in[2], in[2]}, [](Builder& b, Value, const Values& s) {
      const Value sum = apply(b, kAdd, {s[0], s[3]});
      return Values{s[1], s[0], sum, sum};
    });
  });
}

TEST(Loop, WithNoStateLeftIsNoLoop) {
  const Graph graph =
      check({random({7, 4, 9}), random({9, 5})}, [](Builder& builder, const Values& in, Repeat repeat) {
        const Value rows = builder.add(kUnstack, {in[0], builder.index(-1)});
        const Values results =
            repeat(builder, 7, {new_list(builder, 8), rows, in[1]}, [](Builder& b, Value t, const Values& s) {
              return Values{set(b, s[0], t, apply(b, kExp, {product(b, get(b, s[1], t), s[2])}))};
            });
        return Values{stack(builder, results[0])};
      });
  EXPECT_TRUE(scans_of(graph).empty());
}

Value slice_at(Builder& b, Value x, Value t) {
  const Value begin = b.add(kConcat, {b.indices({0}), b.add(kReshape, {t, b.indices({1})}), b.index(0)});
  return b.add(kSlice, {x, begin, b.indices({-1, 2})});
}

TEST(Loop, RollsASliceThatMoves) {
  const Graph graph =
      check({random({3, 2}), random({3, 9})}, [](Builder& builder, const Values& in, Repeat repeat) {
        return repeat(builder, 8, in, [](Builder& b, Value t, const Values& s) {
          return Values{apply(b, kSin, {apply(b, kAdd, {s[0], slice_at(b, s[1], t)})})};
        });
      });
  EXPECT_EQ(count(*scans_of(graph).at(0).body, kTake), 0);
}

TEST(Loop, ReadsWhatEarlierStepsWrote) {
  for (const int64_t distance : {1, 2}) {
    const Graph graph = check({random({9, 4})}, [&](Builder& builder, const Values& in, Repeat repeat) {
      const Value rows = builder.add(kUnstack, {in[0], builder.index(-1)});
      const Values results = repeat(builder, 7, {rows}, [&](Builder& b, Value t, const Values& s) {
        return Values{
            set(b, s[0], apply(b, kAdd, {t, b.index(distance)}), apply(b, kCos, {get(b, s[0], t)}))};
      });
      return Values{stack(builder, results[0])};
    });
    EXPECT_EQ(scans_of(graph).size(), distance == 1 ? 1 : 0);
  }
}

TEST(Loop, WritesOutStepsThatGrow) {
  const Graph graph = check({random({2})}, [](Builder& builder, const Values& in, Repeat repeat) {
    return repeat(builder, 5, in, [](Builder& b, Value, const Values& s) {
      return Values{b.add(kConcat, {s[0], apply(b, kCos, {s[0]}), b.index(0)})};
    });
  });
  EXPECT_EQ(graph.shape(graph.outputs()[0]), Shape{64});
}

TEST(Loop, MayComputeAShape) {
  check({random({3})}, [](Builder& builder, const Values& in, Repeat repeat) {
    const Values results =
        repeat(builder, 4, {builder.indices({1}), in[0]}, [](Builder& b, Value, const Values& s) {
          return Values{apply(b, kAdd, {s[0], s[0]}), apply(b, kCos, {s[1]})};
        });
    return Values{builder.add(kTile, {results[1], results[0]})};
  });
}

TEST(Loop, HoldsALoopAndABranch) {
  const Graph graph = check({random({3, 4})}, [](Builder& builder, const Values& in, Repeat repeat) {
    return repeat(builder, 5, in, [&](Builder& b, Value t, const Values& s) {
      const Region odd = region_of(b, s, [&](Builder& way, const Values& x) {
        return repeat(way, 3, x,
                      [](Builder& c, Value, const Values& y) { return Values{apply(c, kCos, {y[0]})}; });
      });
      const Region even = region_of(b, s, [](Builder&, const Values& x) { return x; });
      const Value is_odd = cast(b, apply(b, kFloorModulo, {t, b.index(2)}), DType::kBool);
      return Values{apply(b, kSin, {b.add(kBranch, {s[0], is_odd}, {{"then", odd}, {"else", even}})})};
    });
  });
  EXPECT_EQ(count(*scans_of(graph).at(0).body, kBranch), 1);
}

TEST(Loop, RefusesABranchOnNoBoolOrOnSeveral) {
  const Tensors inputs = {random({3, 4})};
  for (const int64_t bools : {0, 2}) {
    const Graph graph = generic_graph(inputs, [&](Builder& builder, const Values& in) {
      return as_loop(builder, 5, in, [&](Builder& b, Value, const Values& s) {
        const Region way = region_of(b, s, [](Builder&, const Values& x) { return x; });
        const Value predicate = b.constant(Tensor::filled(DType::kBool, {bools}, 1));
        return Values{apply(b, kSin, {b.add(kBranch, {s[0], predicate}, {{"then", way}, {"else", way}})})};
      });
    });
    EXPECT_THROW(passes::specialize(graph, inputs), Error) << bools;
  }
}

TEST(Loop, NeedsTheValuesThatDecideItsCourse) {
  const Tensors inputs = {random({2}), list<int64_t>({1}), list<int64_t>({1})};
  const Graph graph = generic_graph(inputs, [](Builder& builder, const Values& in) {
    return as_loop(builder, 3, in, [](Builder& b, Value, const Values& s) {
      return Values{b.add(kTile, {s[0], s[1]}), s[2]};
    });
  });
  EXPECT_EQ(passes::find_static_inputs(graph), (std::vector{false, true, true}));
}

TEST(Loop, KnowsTheResultsThatNoDataReaches) {
  const Tensors inputs(5, list<int64_t>({1}));
  const Graph graph = generic_graph(inputs, [](Builder& builder, const Values& in) {
    return as_loop(builder, 3, in, [](Builder& b, Value t, const Values& s) {
      // The data in the last state take two steps to reach the third, and only lend the second a shape.
      const Value shape = b.add(kShapeOf, {s[4]}, {{"dtype", DType::kInt64}});
      return Values{apply(b, kAdd, {s[0], t}), apply(b, kAdd, {s[1], shape}), s[3], s[4]};
    });
  });
  EXPECT_EQ(passes::find_static_outputs(graph, {true, true, true, true, false}),
            (std::vector{true, true, false, false}));
  EXPECT_EQ(passes::find_static_outputs(graph, {false, true, true, true, true}),
            (std::vector{false, true, true, true}));
}

TEST(Loop, MeetsTheErrorOfTheStepThatHasIt) {
  const auto reading = [](int64_t steps) {
    return [=](Builder& builder, const Values& in) {
      const Value rows = builder.add(kUnstack, {in[0], builder.index(-1)});
      return as_loop(builder, steps, {in[1], rows}, [](Builder& b, Value t, const Values& s) {
        return Values{apply(b, kAdd, {s[0], get(b, s[1], t)})};
      });
    };
  };
  EXPECT_EQ(rejection({random({4, 2}), random({2})}, reading(5)),
            "get_item: there is no item 4 in a list of 4");
  EXPECT_TRUE(agrees({random({4, 2}), random({3})}, reading(0)));
}

TEST(List, SurvivesPacking) {
  const Tensors inputs = {random({3, 2}), random({2})};
  const auto recipe = [](bool packs) {
    return [=](Builder& b, const Values& in) {
      const Value rows = b.add(kResizeList, {b.add(kUnstack, {in[0], b.indices({-1})}), b.index(5)});
      Value items = b.add(
          kAddLists, {set(b, b.add(kZeroList, {rows}), b.index(4), in[1]), set(b, rows, b.index(0), in[1])});
      if (packs) items = b.add(kUnpackList, b.add_all(kPackList, {items}));
      return Values{stack(b, items), b.add(kListLength, {items}), b.add(kItemShape, {items})};
    };
  };
  const Tensors results = plainly(inputs, recipe(true));
  EXPECT_TRUE(results == plainly(inputs, recipe(false)));
  const Dims picked = {0, 2, 6, 9};
  const std::vector<double> expected = {inputs[1].number(0), inputs[0].number(2), 0, inputs[1].number(1)};
  for (size_t i = 0; i < picked.size(); ++i) EXPECT_EQ(results[0].number(picked[i]), expected[i]);
}

TEST(Scan, RejectsABodyThatDoesNotFit) {
  Builder body(Graph::Kind::kFixed);
  const Value state = body.input({DType::kFloat32, Shape{2}});
  const Value next = body.add(kTile, {state, body.indices({2})});
  const Scan scan{.steps = 3,
                  .roles = {Scan::Role::kState},
                  .body = std::make_shared<const Graph>(std::move(body).finish({next}))};
  Builder builder(Graph::Kind::kFixed);
  EXPECT_THROW(builder.add(kScanLoop, {builder.input({DType::kFloat32, Shape{2}})}, scan.attributes()),
               Error);
}

}  // namespace
}  // namespace wootz::test

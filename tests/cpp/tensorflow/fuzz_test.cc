// Damaged copies of the graphs in graphs/ go through each door that takes a GraphDef, and what comes out is
// run. Each must give a result, or an error that is the graph's fault.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/sanitizers.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/importer.h"
#include "tensorflow/mutator.h"
#include "tensorflow/offer.h"
#include "tensorflow/optimizer.h"
#include "tensorflow/rehearsal.h"
#include "tensorflow/topology.h"
#include "tensorflow/traced_model.h"

namespace wootz::tensorflow {
namespace {

std::vector<std::string> read_seeds() {
  std::vector<std::string> seeds;
  const std::filesystem::directory_iterator folder(WOOTZ_SEED_GRAPHS);
  for (const std::filesystem::path& path : std::set<std::filesystem::path>(begin(folder), end(folder)))
    seeds.push_back(notation::graph(text(std::ifstream(path).rdbuf())));
  return seeds;
}

// A session feeds and fetches the nodes that are named so.
Demands demands_of(const GraphDef& graph) {
  Demands demands;
  for (const NodeDef& node : graph.nodes) {
    if (node.name.starts_with("fetched")) demands.fetched.push_back(node.name);
    if (node.name.starts_with("fetched") || node.name.starts_with("fed"))
      demands.preserved.push_back(node.name);
  }
  return demands;
}

std::string optimized(const std::string& seed) {
  return optimize(seed, demands_of(GraphDef::parse(seed))).graph.value();
}

bool has_op(const GraphDef& graph, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(graph.nodes, [&](const NodeDef& node) { return node.is_any(ops); });
}

// A cluster's body as a traced model, whose last input is a weight if it is of floats.
struct Traced {
  explicit Traced(const ClusterCall& call) : inputs(call.inputs) {
    notation::Strings strings;
    GraphDef body = GraphDef::parse(call.node->at("body").string());
    // Without its shape an output is probed, which would take a damaged loop through all its steps.
    const bool is_probed = !has_op(body, {kLoopOp});
    for (NodeDef& node : body.nodes) {
      if (!node.is_any({"_Arg", "_Retval"})) continue;
      const Tensor& value = (node.op == "_Arg" ? call.inputs : call.outputs).at(node.at("index").integer());
      node.attributes.emplace("port", Attribute::of_string(node.name));
      node.attributes.emplace(
          "shape",
          strings.keep(node.op == "_Retval" && is_probed ? "" : notation::shape_attribute(value.shape())));
    }
    bytes = body.serialize();
    if (!inputs.empty() && inputs.back().dtype() == DType::kFloat32) weights = {inputs.back()};
    inputs.push_back(sample(DType::kInt64, {2}));  // The seed of its draws.
  }

  std::string bytes;
  std::vector<Tensor> inputs, weights;
};

class GraphFuzzer : public testing::Test {
 protected:
  // A tensor past the limit is a clean error, and any other allocation past it is a failure. The sanitizers
  // have a limit of their own.
  void SetUp() override {
    getrlimit(RLIMIT_DATA, &usual_limit_);
    const rlimit limit = {std::min<rlim_t>(usual_limit_.rlim_cur, 1 << 30), usual_limit_.rlim_max};
    if (!kHasAddressSanitizer && !kHasThreadSanitizer) setrlimit(RLIMIT_DATA, &limit);
  }

  void TearDown() override {
    setrlimit(RLIMIT_DATA, &usual_limit_);
    for (const auto& [stage, count] : counts_) std::cout << count << ' ' << stage << '\n';
  }

  // Tries `door` on damaged copies of the originals, in turn. It calls `reach` at each stage that it passes.
  void fuzz(const std::vector<std::string>& originals, int rounds,
            FunctionRef<void(size_t original, const std::string& bytes)> door) {
    for (int round = 0; round < mutator_.rounds(rounds); ++round) {
      SCOPED_TRACE(text("round ", round));
      const size_t original = round % originals.size();
      const std::string bytes = mutator_.damaged(originals[original]);
      reach("tried");
      try {
        door(original, bytes);
      } catch (const Error& error) {
        EXPECT_NE(error.code(), ErrorCode::kInternal) << error.what();
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
    }
  }

  void reach(const char* stage) { ++counts_[stage]; }
  double share(const char* stage) { return 1.0 * counts_[stage] / counts_["tried"]; }

  const std::vector<std::string> seeds_ = read_seeds();
  Mutator mutator_{seeds_};
  std::map<std::string, int> counts_;
  rlimit usual_limit_{};
};

TEST_F(GraphFuzzer, StartsFromGraphsThatAreCompiledAndRun) {
  std::set<std::string> compiled, left;
  for (const std::string& seed : seeds_) {
    const std::string bytes = optimized(seed);
    const GraphDef graph = GraphDef::parse(bytes);
    for (const NodeDef& node : graph.nodes) left.insert(node.op);
    const std::vector<ClusterCall> calls = run_clusters(graph);
    EXPECT_EQ(calls.size(), std::ranges::count(graph.nodes, kClusterOp, &NodeDef::op));
    for (const ClusterCall& call : calls) {
      for (const NodeDef& node : GraphDef::parse(call.node->at("body").string()).nodes)
        compiled.insert(node.op);
    }
  }
  EXPECT_THAT(compiled, testing::IsSupersetOf({kLoopOp, kBranchOp, kPackListOp, kUnpackListOp, "Conv2D",
                                               "WootzRecurrentGrad", "UnsortedSegmentSum"}));
  EXPECT_THAT(left, testing::UnorderedElementsAre(kClusterOp, "_Arg", "_Retval", "Const", "Identity", "NoOp",
                                                  "Placeholder", "VarHandleOp", "ReadVariableOp",
                                                  "AssignVariableOp", "AssignAddVariableOp", "ResourceGather",
                                                  "ResourceScatterSub", "Switch", "Merge", "Cos", "Digamma",
                                                  "CollectiveReduceV2", "PartitionedCall"));
}

TEST_F(GraphFuzzer, Optimizes) {
  fuzz(seeds_, 1500, [&](size_t, const std::string& bytes) {
    const GraphDef given = GraphDef::parse(bytes);
    reach("parsed");
    Demands demands = demands_of(given);
    demands.may_defer = mutator_.one_in(2);
    if (mutator_.one_in(8) && !given.nodes.empty())
      demands.preserved.push_back(mutator_.pick(given.nodes).name);
    if (mutator_.one_in(16)) {
      offer_graph(bytes);
      take_offered_graph(mutator_.pick(seeds_), demands);
    }
    const Optimized result = optimize(bytes, demands);
    if (!result.graph) return;
    reach("clustered");
    // TensorFlow must be able to run whatever replaces its graph.
    GraphDef cut;
    ASSERT_NO_THROW(Topology(cut = GraphDef::parse(*result.graph)));
    EXPECT_TRUE(!has_op(cut, {kLoopOp, kBranchOp}) || has_op(given, {kLoopOp, kBranchOp}));
    if (!run_clusters(cut).empty()) reach("ran");
  });
  EXPECT_GT(share("ran"), 0.1);
}

TEST_F(GraphFuzzer, ReadsClusters) {
  std::vector<std::string> originals;
  std::ranges::transform(seeds_, std::back_inserter(originals), optimized);
  fuzz(originals, 700, [&](size_t, const std::string& bytes) {
    const GraphDef graph = GraphDef::parse(bytes);
    reach("parsed");
    if (!run_clusters(graph).empty()) reach("ran");
  });
  EXPECT_GT(share("ran"), 0.1);
}

TEST_F(GraphFuzzer, ImportsModels) {
  std::vector<Traced> models;
  std::vector<std::string> originals;
  for (const std::string& seed : seeds_) {
    const std::string bytes = optimized(seed);
    const GraphDef graph = GraphDef::parse(bytes);
    for (const ClusterCall& call : run_clusters(graph)) originals.push_back(models.emplace_back(call).bytes);
  }
  fuzz(originals, 300, [&](size_t original, const std::string& bytes) {
    const GraphDef function = GraphDef::parse(bytes);
    reach("parsed");
    const nn::Snapshot model = import_model(function, models[original].weights);
    reach("imported");
    if (rehearse(*model.forward.graph, models[original].inputs)) reach("ran");
  });
  EXPECT_GT(share("ran"), 0.1);
}

}  // namespace
}  // namespace wootz::tensorflow

// What a running TensorFlow on a machine without a GPU cannot show. tests/python/plugin has the rest.

#include "tensorflow/optimizer.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/dump.h"
#include "tensorflow/wire.h"

namespace wootz::tensorflow {
namespace {

const std::string kTask = "/job:localhost/replica:0/task:0";
const std::string kCpu = kTask + "/device:CPU:0";

// A function of one float tensor that applies `length` ops in turn.
GraphDef chain(int length) {
  GraphDef graph{.nodes = {argument_node("x", 0, DType::kFloat32)}};
  for (int i = 0; i < length; ++i) {
    graph.nodes.push_back({.name = text("sin_", i),
                           .op = "Sin",
                           .inputs = {{graph.nodes.back().name}},
                           .attributes = {{"T", Attribute::of_type(DType::kFloat32)}}});
  }
  graph.nodes.push_back(result_node("y", 0, DType::kFloat32, {graph.nodes.back().name}));
  for (NodeDef& node : graph.nodes) node.device = kCpu;
  return graph;
}

std::vector<std::string> cluster_devices(const GraphDef& graph) {
  const std::string bytes = optimize(graph.serialize(), {}).graph.value_or("");
  std::vector<std::string> devices;
  for (const NodeDef& node : GraphDef::parse(bytes).nodes) {
    if (node.op == kClusterOp) devices.push_back(node.device);
  }
  return devices;
}

TEST(Optimizer, KeepsFieldsThatItDoesNotKnow) {
  GraphDef graph = chain(5);
  wire::append(graph.other_fields, 2, std::string_view("a function library, \xff\x00 unread", 29));
  wire::append(graph.other_fields, 99, -1);
  wire::append(graph.nodes[0].other_fields, 77, "from a later release");

  const std::string bytes = optimize(graph.serialize(), {}).graph.value_or("");
  const GraphDef result = GraphDef::parse(bytes);
  EXPECT_EQ(result.other_fields, graph.other_fields);
  const auto argument = std::ranges::find(result.nodes, "x", &NodeDef::name);
  ASSERT_NE(argument, result.nodes.end());
  EXPECT_EQ(GraphDef{{*argument}}.serialize(), GraphDef{{graph.nodes[0]}}.serialize());
}

TEST(Optimizer, LeavesItsOwnOutputAlone) {
  const GraphDef graph = chain(10);
  const std::string once = optimize(graph.serialize(), {}).graph.value_or("");
  ASSERT_FALSE(once.empty());
  EXPECT_FALSE(optimize(once, {}).graph);
}

TEST(Optimizer, LeavesAGraphWithWorkOnAGpuAlone) {
  GraphDef graph = chain(10);
  graph.nodes[9].device = kTask + "/device:GPU:0";
  const Optimized optimized = optimize(graph.serialize(), {});
  EXPECT_FALSE(optimized.graph);
  EXPECT_EQ(optimized.left.at({"Sin", "the graph has work on another device"}), 10);
}

TEST(Optimizer, LeavesAGraphThatIsNotPlacedAlone) {
  for (const char* device : {"", "/device:CPU:0"}) {
    GraphDef graph = chain(10);
    graph.nodes[0].device = device;
    EXPECT_TRUE(cluster_devices(graph).empty());
  }
}

TEST(Optimizer, KeepsCpuDevicesApartWithoutACycle) {
  const std::string other = kTask + "/device:CPU:1";
  GraphDef graph = chain(15);
  for (int i = 6; i <= 10; ++i) graph.nodes[i].device = other;
  EXPECT_EQ(cluster_devices(graph), (std::vector{kCpu, other, kCpu}));
}

TEST(Optimizer, TakesAVeryDeepGraph) {
  constexpr int kLength = 50'000;
  const std::string bytes = optimize(chain(kLength).serialize(), {}).graph.value_or("");
  const GraphDef result = GraphDef::parse(bytes);
  ASSERT_EQ(result.nodes.size(), 3);
  EXPECT_EQ(ClusterFunction::of(result.nodes[0]).graph.size(), kLength + 1);
}

// A train step: `chain` from a variable, back into it.
GraphDef update() {
  GraphDef graph = chain(5);
  const Attribute floats = Attribute::of_type(DType::kFloat32);
  graph.nodes[0].attributes.insert_or_assign("T", Attribute::of_type(DataType::kResource));
  graph.nodes[1].inputs = {{"read"}};
  graph.nodes.back() = {.name = "write",
                        .op = "AssignVariableOp",
                        .inputs = {{"x"}, {"sin_4"}},
                        .attributes = {{"dtype", floats}}};
  graph.nodes.push_back(
      {.name = "read", .op = "ReadVariableOp", .inputs = {{"x"}}, .attributes = {{"dtype", floats}}});
  return graph;
}

ClusterFunction cluster_of(GraphDef graph, bool may_defer) {
  for (NodeDef& node : graph.nodes) node.device = kCpu;
  const std::string bytes = optimize(graph.serialize(), {.may_defer = may_defer}).graph.value_or("");
  for (const NodeDef& node : GraphDef::parse(bytes).nodes) {
    if (node.op == kClusterOp) return ClusterFunction::of(node);
  }
  fail(ErrorCode::kInternal, "no cluster has formed");
}

TEST(Optimizer, DefersOnlyInATrainStep) {
  for (const bool may_defer : {false, true}) {
    const ClusterFunction cluster = cluster_of(update(), may_defer);
    EXPECT_EQ(cluster.feedback, std::vector{0});
    EXPECT_EQ(cluster.deferrable, std::vector{may_defer});
  }
}

TEST(Optimizer, DefersNothingThatTensorFlowMaySee) {
  for (const NodeDef& onlooker :
       std::vector<NodeDef>{{.name = "old", .op = "Digamma", .inputs = {{"read"}}},
                            {.name = "new", .op = "Digamma", .inputs = {{"sin_4"}}},
                            {.name = "rows", .op = "ResourceGatherNd", .inputs = {{"x"}}}}) {
    GraphDef graph = update();
    graph.nodes.push_back(onlooker);
    const ClusterFunction cluster = cluster_of(graph, true);
    EXPECT_EQ(cluster.feedback, std::vector{0}) << onlooker.name;
    EXPECT_EQ(cluster.deferrable, std::vector{false}) << onlooker.name;
  }
}

TEST(Dump, GivesBackTheCall) {
  const std::string bytes = optimize(chain(5).serialize(), {}).graph.value_or("");
  const GraphDef graph = GraphDef::parse(bytes);
  const std::vector inputs = {Tensor::of<float>({1, 2}, {3, -4})};
  const std::string file = testing::TempDir() + "wootz_dump_test.pb";
  const std::vector outputs = {Tensor::of<float>({1, 2}, {5, 6})};
  Dump::write(file, *std::ranges::find(graph.nodes, kClusterOp, &NodeDef::op), settings::Device::kCpu, inputs,
              outputs);

  const Dump dump = Dump::read(file);
  EXPECT_TRUE(dump.inputs == inputs);
  EXPECT_TRUE(dump.outputs == outputs);
  EXPECT_EQ(dump.function.graph.size(), 6);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  EXPECT_THROW(Dump::read(file), Error);
  std::filesystem::remove(file);
  EXPECT_THROW(Dump::read(file), Error);
}

TEST(Optimizer, RejectsMalformedGraphs) {
  const auto changed = [](const auto& change) {
    GraphDef graph = chain(5);
    change(graph.nodes);
    return graph.serialize();
  };
  const std::string whole = chain(5).serialize();
  for (const std::string& bytes :
       {whole.substr(0, whole.size() - 1), changed([](auto& nodes) { nodes[1].inputs[0].node = "nobody"; }),
        changed([](auto& nodes) { nodes[1].inputs[0].index = -1; }),
        changed([](auto& nodes) { nodes[1].controls = {"sin_3"}; }),
        changed([](auto& nodes) { nodes[2].name = "x"; })}) {
    EXPECT_THROW(optimize(bytes, {}), Error);
  }
}

}  // namespace
}  // namespace wootz::tensorflow

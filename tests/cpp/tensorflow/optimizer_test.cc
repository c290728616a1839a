// What a running TensorFlow on a machine without a GPU cannot show. tests/python/plugin has the rest.

#include "tensorflow/optimizer.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "tensorflow/cluster_op.h"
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

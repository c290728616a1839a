#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/op.h"
#include "tensorflow/graph_def.h"

// The op that stands for a cluster. It is a pure function, and holds the original nodes as a GraphDef.
namespace wootz::tensorflow {

inline constexpr const char* kClusterOp = "WootzCluster";

// A tensor that a cluster deals with: an output of a node of its body, or of the graph around it.
struct Wire {
  Endpoint endpoint;
  DType dtype = DType::kFloat32;
  bool is_inside = false;
  bool is_weight = false;  // It comes straight from a ReadVariableOp or a constant outside.
};

// Puts a cluster op together. Values cross its border only as they are asked for.
class ClusterBuilder {
 public:
  // Names that start with `name` must be free, both in the body and outside.
  ClusterBuilder(std::string name, std::string device);

  const std::string& name() const { return node_.name; }

  // Adds a node to the body, with these inputs in place of its own, and no control edges.
  void add(NodeDef node, const std::vector<Wire>& inputs);

  // Where the graph around the cluster finds a wire's value.
  Endpoint outside(const Wire& wire);

  // `title` is for the report.
  NodeDef finish(std::string_view title) &&;

 private:
  Endpoint inside(const Wire& wire);
  Endpoint pack(const Wire& list);
  Endpoint unpack(const Wire& list);

  NodeDef node_;
  GraphDef body_;
  ir::DTypes input_dtypes_, output_dtypes_;
  std::map<Endpoint, Endpoint> arguments_, results_, lists_;
};

// What a cluster op computes.
struct ClusterFunction {
  static constexpr int kNoInput = -1;

  static ClusterFunction of(const NodeDef& cluster);

  std::string title;
  ir::Graph graph;
  std::vector<bool> weights;  // For each input.

  // For each output: the input that it is at the next step, by way of a variable, or kNoInput.
  std::vector<int> feedback;

  // For each output: whether it may stay on the GPU between the steps of `fit`.
  std::vector<bool> deferrable;
};

}  // namespace wootz::tensorflow

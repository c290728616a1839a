#include "tensorflow/dump.h"

#include <fstream>
#include <sstream>

#include "base/error.h"

namespace wootz::tensorflow {

Dump Dump::read(const std::filesystem::path& file) {
  std::ostringstream content;
  require(static_cast<bool>(content << std::ifstream(file, std::ios::binary).rdbuf()), "cannot read ",
          file.string());
  const std::string bytes = std::move(content).str();
  try {
    const GraphDef graph = GraphDef::parse(bytes);
    require(!graph.nodes.empty() && graph.nodes.back().op == kClusterOp, "it does not end with a cluster");
    Dump dump{ClusterFunction::of(graph.nodes.back()), {}};
    for (size_t i = 0; i + 1 < graph.nodes.size(); ++i)
      dump.inputs.push_back(graph.nodes[i].at("value").tensor());
    require(dump.inputs.size() == dump.function.graph.inputs().size(), "it lacks some of the inputs");
    return dump;
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

void Dump::write(const std::filesystem::path& file, NodeDef cluster, ir::Operands inputs) {
  GraphDef graph;
  cluster.inputs.clear();
  cluster.controls.clear();
  for (const Tensor& input : inputs) {
    cluster.inputs.push_back({text("input_", graph.nodes.size())});
    graph.nodes.push_back({.name = cluster.inputs.back().node,
                           .op = "Const",
                           .attributes = {{"dtype", Attribute::of_type(input.dtype())},
                                          {"value", Attribute::of_tensor(input)}}});
  }
  graph.nodes.push_back(std::move(cluster));
  std::ofstream stream(file, std::ios::binary);
  require(static_cast<bool>(stream << graph.serialize() << std::flush), "cannot write ", file.string());
}

}  // namespace wootz::tensorflow

#include "tensorflow/dump.h"

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/error.h"

namespace wootz::tensorflow {
namespace {

NodeDef constant(std::string name, const Tensor& value) {
  return {
      .name = std::move(name),
      .op = "Const",
      .attributes = {{"dtype", Attribute::of_type(value.dtype())}, {"value", Attribute::of_tensor(value)}}};
}

}  // namespace

Dump Dump::read(const std::filesystem::path& file) {
  std::ostringstream content;
  require(static_cast<bool>(content << std::ifstream(file, std::ios::binary).rdbuf()), "cannot read ",
          file.string());
  const std::string bytes = std::move(content).str();
  try {
    const GraphDef graph = GraphDef::parse(bytes);
    const auto cluster = std::ranges::find(graph.nodes, kClusterOp, &NodeDef::op);
    require(cluster != graph.nodes.end(), "it has no cluster");
    Dump dump{ClusterFunction::of(*cluster), {}, {}};
    for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
      if (node != cluster)
        (node < cluster ? dump.inputs : dump.outputs).push_back(node->at("value").tensor());
    }
    require(dump.inputs.size() == dump.function.graph.inputs().size(), "it lacks some of the inputs");
    require(dump.outputs.size() == dump.function.graph.outputs().size(), "it lacks some of the outputs");
    return dump;
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

void Dump::write(const std::filesystem::path& file, NodeDef cluster, settings::Device device,
                 ir::Operands inputs, ir::Operands outputs) {
  std::ofstream stream(file, std::ios::binary);
  // GraphDefs in a row are one GraphDef, so only one tensor at a time is copied.
  const auto append = [&](NodeDef node) {
    GraphDef part;
    part.nodes.push_back(std::move(node));
    if (!(stream << part.serialize() << std::flush))
      fail(ErrorCode::kIo, "cannot write ", file.string(), ": ", std::generic_category().message(errno));
  };
  cluster.device = device == settings::Device::kGpu ? "gpu" : "cpu";
  cluster.inputs.clear();
  cluster.controls.clear();
  for (const Tensor& input : inputs) {
    cluster.inputs.push_back({text("input_", cluster.inputs.size())});
    append(constant(cluster.inputs.back().node, input));
  }
  append(std::move(cluster));
  for (size_t i = 0; i < outputs.size(); ++i) append(constant(text("output_", i), outputs[i]));
}

}  // namespace wootz::tensorflow

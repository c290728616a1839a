#include "nn/layer_times.h"

#include <map>
#include <set>

#include "base/profile_capture.h"
#include "base/stopwatch.h"
#include "ir/op.h"
#include "nn/inference.h"
#include "passes/passes.h"
#include "runtime/program.h"

namespace wootz::nn {
namespace {

constexpr int kMostRuns = 20;
constexpr double kEnoughSeconds = 1;

using Hosts = std::map<std::string, std::string>;

bool is_work(const ir::Node& node) { return !node.is(ir::kInput) && !node.is(ir::kConstant); }

// A timer's name holds a node's label, which quotes its source.
std::string source_in(const std::string& name) {
  const size_t first = name.find('\'');
  return first == std::string::npos ? "" : name.substr(first + 1, name.rfind('\'') - first - 1);
}

// By layer. Its own copy of the model compiles anew, and so gets timers.
std::map<std::string, double> measure(const Snapshot& snapshot, Device device,
                                      const std::vector<Tensor>& inputs) {
  profile::Capture capture;
  Model model(snapshot, device);
  std::map<std::string, double> least;
  model.predict(inputs);
  const Stopwatch watch;
  for (int run = 0; run < kMostRuns && watch.seconds() < kEnoughSeconds; ++run) {
    for (auto& [name, timer] : capture.timers()) timer.calls = timer.nanoseconds = 0;
    model.predict(inputs);
    std::map<std::string, double> sums;
    for (const auto& [name, timer] : capture.timers()) {
      if (timer.calls > 0 && !name.starts_with(profile::kInLoop))
        sums[source_in(name)] += static_cast<double>(timer.nanoseconds) / 1e9;
    }
    for (const auto& [layer, seconds] : sums) {
      double& known = least.try_emplace(layer, seconds).first->second;
      known = std::min(known, seconds);
    }
  }
  return least;
}

// Marks the nodes that follow from the inputs, and not only from weights and constants.
std::vector<bool> find_followers(const Function& function) {
  const ir::Graph& graph = *function.graph;
  std::vector<bool> follows(graph.size());
  for (size_t i = 0; i < function.inputs.size(); ++i) follows[graph.inputs()[i].node] = true;
  for (int id = 0; id < graph.size(); ++id) {
    for (const ir::Value operand : graph.node(id).operands)
      follows[id] = follows[id] || follows[operand.node];
  }
  return follows;
}

// For each layer that works on what follows from the inputs, the layer that it first gets that from.
Hosts find_feeders(const Function& function) {
  const std::vector<bool> follows = find_followers(function);
  Hosts feeders;
  for (const ir::Node& node : function.graph->nodes()) {
    for (const ir::Value operand : node.operands) {
      if (follows[operand.node]) feeders.emplace(node.source, function.graph->producer(operand).source);
    }
  }
  return feeders;
}

void find_fused(const ir::Node& node, const std::string& host, Hosts& hosts) {
  if (is_work(node) && node.source != host) hosts.emplace(node.source, host);
  for (const auto& entry : node.attributes.entries()) {
    const auto* region = std::get_if<ir::Region>(&entry.value);
    if (region == nullptr) continue;
    for (const ir::Node& inner : (*region)->nodes()) find_fused(inner, host, hosts);
  }
}

Hosts find_hosts(const Snapshot& snapshot, std::vector<Tensor> operands) {
  std::vector<Shape> shapes;
  for (const int64_t number : snapshot.forward.weights) {
    operands.push_back(snapshot.weights[number].value);
    shapes.push_back(operands.back().shape());
  }
  operands.push_back(seed_of_run(snapshot.seed, 0));
  const Function plain = without_training(snapshot.forward);
  const Function folded = fold_norms(plain, shapes);
  // A layer that folding has taken off the inputs' path lives on in the weights of the one before it.
  Hosts hosts = find_feeders(plain);
  for (const auto& [layer, feeder] : find_feeders(folded)) hosts.erase(layer);
  const ir::Graph program = runtime::optimized(passes::specialize(*folded.graph, operands), 1);
  for (const ir::Node& node : program.nodes()) find_fused(node, node.source, hosts);
  return hosts;
}

}  // namespace

std::vector<LayerTime> list_layers(const Function& function) {
  std::vector<LayerTime> layers;
  std::set<std::string_view> seen;
  // Work on weights alone may stand anywhere, so it does not decide a layer's place.
  const std::vector<bool> follows = find_followers(function);
  for (const bool wanted : {true, false}) {
    for (int id = 0; id < function.graph->size(); ++id) {
      const ir::Node& node = function.graph->node(id);
      if (follows[id] == wanted && is_work(node) && seen.insert(node.source).second)
        layers.push_back({node.source});
    }
  }
  return layers;
}

std::vector<LayerTime> time_layers(Model& model, const std::vector<Tensor>& inputs) {
  model.predict(inputs);
  const Snapshot snapshot = model.snapshot(false);
  const std::map<std::string, double> seconds = measure(snapshot, model.device(), inputs);
  const Hosts hosts = find_hosts(snapshot, inputs);
  std::vector<LayerTime> layers = list_layers(snapshot.forward);
  for (LayerTime& layer : layers) {
    // A host may be fused in its turn.
    std::string doer = layer.name;
    for (size_t step = 0; step < hosts.size() && !seconds.contains(doer) && hosts.contains(doer); ++step)
      doer = hosts.at(doer);
    if (!seconds.contains(doer)) continue;
    if (doer == layer.name) {
      layer.seconds = seconds.at(doer);
    } else {
      layer.fused_into = doer;
    }
  }
  return layers;
}

}  // namespace wootz::nn

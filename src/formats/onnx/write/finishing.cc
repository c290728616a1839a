#include "formats/onnx/write/finishing.h"

#include <set>

#include "base/text.h"
#include "formats/onnx/schema.h"
#include "nn/half_tensors.h"

namespace wootz::formats::onnx::writing {
namespace {

std::vector<int> bodies_of(const Node& node) {
  std::vector<int> bodies;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) bodies.push_back(subgraph->body);
  }
  return bodies;
}

bool is_among(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

bool is_product(const Node& node) {
  return is_among(node, {"Conv", "ConvTranspose", "MatMul", "LSTM", "GRU", "RNN"});
}

void prune_body(Graph& graph, int id, std::vector<int>& uses) {
  Body& body = graph.bodies[id];
  for (const int slot : body.outputs) ++uses[slot];
  std::vector<int> kept;
  for (auto at = body.nodes.rbegin(); at != body.nodes.rend(); ++at) {
    const Node& node = graph.nodes[*at];
    if (std::ranges::none_of(node.outputs, [&](int slot) { return uses[slot] > 0; })) continue;
    kept.push_back(*at);
    for (const int inner : bodies_of(node)) prune_body(graph, inner, uses);
    for (const int slot : node.inputs) {
      if (slot != kAbsent) ++uses[slot];
    }
  }
  body.nodes.assign(kept.rbegin(), kept.rend());
}

// Drops the nodes that no output needs, and counts for each slot the inputs and outputs that then name it.
std::vector<int> prune(Graph& graph) {
  std::vector<int> uses(graph.slots.size());
  prune_body(graph, Graph::kMain, uses);
  return uses;
}

// Adds a node that converts or copies a slot to the end of a body, and gives its result.
int append_copy(Graph& graph, Body& body, Node node, bool is_half) {
  const Slot& from = graph.slots[node.inputs[0]];
  const auto id = static_cast<int>(graph.nodes.size());
  node.outputs = {
      graph.add_slot({.dtype = from.dtype, .shape = from.shape, .producer = id, .is_half = is_half})};
  body.nodes.push_back(id);
  return graph.nodes.emplace_back(std::move(node)).outputs[0];
}

class Halver {
 public:
  Halver(Graph& graph, const nn::Precision& precision) : graph_(graph), precision_(precision) {
    for_each_node(graph, [&](Node& node) {
      if (is_among(node, {"ReduceMean", "Pow"}) || (node.op == "Mul" && node.inputs[0] == node.inputs[1]))
        may_be_normed_.insert(node.inputs[0]);
    });
  }

  void convert(int id) {
    Body& body = graph_.bodies[id];
    std::map<int, int> casts;  // To the other type.
    for (const int number : std::exchange(body.nodes, {})) {
      Node& node = graph_.nodes[number];
      for (const int inner : bodies_of(node)) convert(inner);
      const bool is_half = runs_in_half(node);
      for (int& slot : node.inputs) {
        if (is_float(slot) && node.op != "Shape") slot = converted(slot, is_half, node.layer, body, casts);
      }
      for (const int slot : node.outputs) graph_.slots[slot].is_half = is_half && is_float(slot);
      body.nodes.push_back(number);
    }
    for (int& slot : body.outputs) {
      const int producer = graph_.slots[slot].producer;
      if (is_float(slot))
        slot = converted(slot, false, producer < 0 ? "" : graph_.nodes[producer].layer, body, casts);
    }
  }

 private:
  bool is_float(int slot) const { return slot != kAbsent && graph_.slots[slot].dtype == DType::kFloat32; }

  bool runs_in_half(const Node& node) const {
    if (!precision_.is_half(node.layer)) return false;
    const bool leads = is_product(node) || (node.op == "Gather" && is_float(node.inputs[0]) &&
                                            graph_.slots[node.inputs[0]].constant.has_value());
    if (!leads &&
        !is_among(node, {"Add", "Sub", "Relu", "Clip", "Sigmoid", "Tanh", "MaxPool", "Reshape", "Squeeze",
                         "Unsqueeze", "Transpose", "Concat", "Slice", "Gather", "Pad"})) {
      return false;
    }
    bool has_half = leads;
    for (const int id : node.inputs) {
      if (!is_float(id)) continue;
      const Slot& slot = graph_.slots[id];
      // A product's weights may be derived ones, which are not rounded yet.
      const auto fidelity = leads ? nn::Fidelity::kAsAWhole : nn::Fidelity::kExactly;
      if (slot.constant ? nn::find_spoilt(*slot.constant, fidelity).has_value() : !leads && !slot.is_half)
        return false;
      has_half = has_half || slot.is_half;
    }
    return has_half;
  }

  int converted(int slot, bool to_half, const std::string& layer, Body& body, std::map<int, int>& casts) {
    constexpr int64_t kLeastHalved = 64;  // Below this, a Cast takes more room than it saves.
    const std::optional<Tensor>& constant = graph_.slots[slot].constant;
    if (constant && (to_half || (constant->count() >= kLeastHalved && nn::is_exact_in_half(*constant)))) {
      if (!halves_.contains(slot)) {
        Slot half = graph_.slots[slot];
        half.is_half = true;
        halves_[slot] = graph_.add_slot(std::move(half));
      }
      slot = halves_[slot];
    }
    if (graph_.slots[slot].is_half == to_half) return slot;
    if (!casts.contains(slot)) {
      const auto type = static_cast<int64_t>(to_half ? DataType::kFloat16 : DataType::kFloat);
      casts[slot] = append_copy(graph_, body, {"Cast", {slot}, {}, {{"to", type}}, layer}, to_half);
      // onnxruntime 1.32 would fuse the Cast with a norm's nodes, and then reject the result for its two
      // types.
      if (!to_half && may_be_normed_.contains(slot))
        casts[slot] = append_copy(graph_, body, {"Max", {casts[slot], casts[slot]}, {}, {}, layer}, false);
    }
    return casts[slot];
  }

  Graph& graph_;
  const nn::Precision& precision_;
  std::map<int, int> halves_;  // Of constants.
  std::set<int> may_be_normed_;
};

class Names {
 public:
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = text(wanted, '_', ++repeats_[wanted]);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> repeats_;
};

// ONNX wants each output of a body to be a result of one of its nodes, and to be an output only once.
void separate_outputs(Graph& graph, Body& body) {
  std::set<int> seen;
  for (int& slot : body.outputs) {
    if (std::ranges::count(body.nodes, graph.slots[slot].producer) == 0 || !seen.insert(slot).second)
      slot = append_copy(graph, body, {"Identity", {slot}}, false);
  }
}

}  // namespace

void for_each_node(Graph& graph, FunctionRef<void(Node&)> visit, int body) {
  for (const int id : graph.bodies[body].nodes) {
    for (const int inner : bodies_of(graph.nodes[id])) for_each_node(graph, visit, inner);
    visit(graph.nodes[id]);
  }
}

void absorb_biases(Graph& graph, const nn::Precision& precision) {
  const std::vector<int> uses = prune(graph);
  for_each_node(graph, [&](Node& sum) {
    for (int side = 0; side < 2 && sum.op == "Add"; ++side) {
      const Slot& product = graph.slots[sum.inputs[side]];
      const Slot& bias = graph.slots[sum.inputs[1 - side]];
      if (product.producer < 0 || uses[sum.inputs[side]] != 1 || !bias.constant) continue;
      Node convolution = graph.nodes[product.producer];
      if (!is_among(convolution, {"Conv", "ConvTranspose"}) || convolution.inputs.size() != 2 ||
          precision.is_half(sum.layer) != precision.is_half(convolution.layer) ||
          (bias.shape != Sizes{1, product.shape[1], 1, 1} && bias.shape != Sizes{product.shape[1], 1, 1})) {
        continue;
      }
      const Tensor vector(DType::kFloat32, {bias.constant->count()}, bias.constant->buffer());
      convolution.inputs.push_back(graph.constant(vector, bias.name).slot);
      convolution.outputs = sum.outputs;
      sum = std::move(convolution);
    }
  });
  prune(graph);
}

void halve(Graph& graph, const nn::Precision& precision) { Halver(graph, precision).convert(Graph::kMain); }

void assign_names(Graph& graph, const std::vector<nn::Port>& outputs) {
  Body& main = graph.bodies[Graph::kMain];
  std::vector<int> bodies = {Graph::kMain};
  for_each_node(graph, [&](Node& node) { std::ranges::copy(bodies_of(node), std::back_inserter(bodies)); });
  for (const int body : bodies) separate_outputs(graph, graph.bodies[body]);

  Names tensors;
  std::vector<bool> is_named(graph.slots.size());
  const auto name = [&](int id, const std::string& otherwise) {
    if (id == kAbsent || is_named[id]) return;
    is_named[id] = true;
    graph.slots[id].name = tensors.claim(graph.slots[id].name.empty() ? otherwise : graph.slots[id].name);
  };
  for (const int slot : main.inputs) name(slot, "input");
  for (size_t i = 0; i < outputs.size(); ++i) {
    name(main.outputs[i], outputs[i].name);
    Sizes& shape = graph.slots[main.outputs[i]].shape;
    for (size_t axis = 0; shape.size() == outputs[i].shape.size() && axis < shape.size(); ++axis) {
      if (shape[axis].is_open() && outputs[i].shape[axis] != nn::kAny) shape[axis] = outputs[i].shape[axis];
    }
  }

  // A layer's own name goes to its first product, or else to its last node.
  std::map<std::string, const Node*> heads;
  for_each_node(graph, [&](Node& node) {
    const Node*& head = heads[node.layer];
    if (head == nullptr || (!is_product(*head) && node.op != "Cast")) head = &node;
    for (const int slot : node.inputs) {
      if (slot != kAbsent && graph.slots[slot].constant) name(slot, "constant");
    }
  });
  Names nodes;
  for (const auto& [layer, head] : heads) nodes.claim(layer);
  for_each_node(graph, [&](Node& node) {
    if (node.layer.empty() || heads[node.layer] != &node)
      node.layer = nodes.claim(node.layer.empty() ? node.op : node.layer + '/' + node.op);
    for (size_t i = 0; i < node.outputs.size(); ++i) name(node.outputs[i], text(node.layer, "_output_", i));
  });
  for (const int body : bodies) {
    for (const int slot : graph.bodies[body].inputs) name(slot, "state");
  }
}

}  // namespace wootz::formats::onnx::writing

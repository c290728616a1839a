// A weight is a tensor of the file after all that only rearranges it. So a filter is held once, as the engine
// takes it, and of the file's own tensors only one at a time is in memory.

#include <set>

#include "formats/onnx/read/notation.h"
#include "formats/onnx/read/translation.h"
#include "formats/permuted.h"
#include "ir/ops/layout.h"
#include "ir/splice.h"
#include "passes/passes.h"

namespace wootz::formats::onnx::reading {
namespace {

// What decides a shape or a branch is computed by the plain references, in each run that has new inputs.
constexpr int64_t kMostDecidingWeights = 1 << 16;

class Assembler {
 public:
  Assembler(Draft& draft, const Ends& ends, const Storage& storage)
      : draft_(draft), graph_(draft.graph()), ends_(ends), storage_(storage) {}

  nn::Snapshot run() {
    find_edges();
    ir::Values inputs = ends_.inputs;
    inputs.push_back(ends_.seed);
    inputs.insert(inputs.end(), edges_.begin(), edges_.end());
    const ir::Graph cut = ir::extract(graph_, inputs, ends_.outputs);
    const std::vector<bool> is_static = passes::find_static_inputs(cut);
    const std::set<ir::Value> weights =
        choose_weights({is_static.end() - std::ssize(edges_), is_static.end()});
    read_stored();

    nn::Snapshot snapshot;
    ir::Builder builder(ir::Graph::Kind::kGeneric);
    std::map<ir::Value, ir::Value> mapped;
    const auto add_input = [&](ir::Value value) {
      builder.set_source(graph_.producer(value).is(ir::kInput) ? graph_.producer(value).source : "");
      mapped[value] = builder.input({graph_.dtype(value), std::nullopt});
    };
    std::ranges::for_each(ends_.inputs, add_input);
    for (const ir::Value weight : weights) {
      add_input(weight);
      snapshot.forward.weights.push_back(std::ssize(snapshot.weights));
      snapshot.weights.push_back({name_of_weight(weight), tensors_.at(weight)});
    }
    add_input(ends_.seed);
    for (ir::Value& input : inputs) {
      const Fact& known = draft_.fact(input);
      input = mapped.contains(input)
                  ? mapped[input]
                  : builder.constant(known.is_stored ? tensors_.at(input) : *known.elements);
    }
    ir::Values outputs = ir::splice(builder, cut, inputs);
    snapshot.forward.graph = std::make_shared<const ir::Graph>(std::move(builder).finish(std::move(outputs)));
    snapshot.forward.inputs = ends_.input_ports;
    snapshot.forward.outputs = ends_.output_ports;
    return snapshot;
  }

 private:
  // Walks back from the outputs as far as what is stored, or is shape arithmetic that has come out constant.
  void find_edges() {
    std::vector<bool> is_needed(graph_.size());
    const auto need = [&](ir::Value value) {
      const Fact& known = draft_.fact(value);
      const bool is_folded = known.is_constant() && !graph_.producer(value).is(ir::kConstant) &&
                             (graph_.dtype(value) != DType::kFloat32 || draft_.is_known(value));
      if (known.is_stored || is_folded) {
        edges_.insert(value);
      } else {
        is_needed[value.node] = true;
      }
    };
    std::ranges::for_each(ends_.outputs, need);
    for (int id = graph_.size() - 1; id >= 0; --id) {
      if (is_needed[id]) std::ranges::for_each(graph_.node(id).operands, need);
    }
  }

  // One that decides a shape stays a constant, which nobody rounds or sets.
  std::set<ir::Value> choose_weights(const std::vector<bool>& is_static) {
    std::set<ir::Value> weights;
    int64_t deciding = 0;
    size_t number = 0;
    for (const ir::Value edge : edges_) {
      const bool decides = is_static[number++];
      const Fact& known = draft_.fact(edge);
      if (!known.is_stored) continue;
      if (decides) deciding += known.shape->count();
      if (!decides && known.shape->rank() <= nn::kMaxRank) weights.insert(edge);
    }
    decline_unless(deciding <= kMostDecidingWeights,
                   "shapes, branches or loops that depend on what layers of more than ", kMostDecidingWeights,
                   " weights compute");
    return weights;
  }

  void read_stored() {
    std::map<ir::Value, int> readers;
    std::set<int> steps;
    for (const ir::Value edge : edges_) {
      if (!draft_.fact(edge).is_stored) continue;
      for (ir::Value value = edge;; value = graph_.producer(value).operands[0]) {
        ++readers[value];
        if (graph_.producer(value).is(ir::kInput) || !steps.insert(value.node).second) break;
      }
    }
    for (const int id : steps) {
      const ir::Node& node = graph_.node(id);
      const ir::Value source = node.operands[0];
      const std::vector<Tensor> results = rearranged(node, tensor_of(source));
      for (ir::Value result{id, 0}; result.index < std::ssize(results); ++result.index) {
        if (readers.contains(result)) tensors_[result] = results[result.index];
      }
      if (--readers[source] == 0) tensors_.erase(source);
    }
    for (const ir::Value edge : edges_) {
      if (draft_.fact(edge).is_stored) tensor_of(edge);
    }
  }

  const Tensor& tensor_of(ir::Value value) {
    if (!tensors_.contains(value)) tensors_[value] = storage_.load(*draft_.leaf(value.node).tensor);
    return tensors_[value];
  }

  std::vector<Tensor> rearranged(const ir::Node& node, const Tensor& x) {
    std::vector<Tensor> operands = {x};
    for (size_t i = 1; i < node.operands.size(); ++i)
      operands.push_back(*draft_.fact(node.operands[i]).elements);
    if (node.is(ir::kTranspose)) return {permuted(x, operands[1].indices())};
    return evaluate(node, operands);
  }

  std::string name_of_weight(ir::Value value) {
    while (!graph_.producer(value).is(ir::kInput)) value = graph_.producer(value).operands[0];
    const std::string& own = draft_.leaf(value.node).name;
    const std::string stem = own.empty() ? "weight" : own.substr(0, nn::kMaxNameBytes / 2);
    std::string name = stem;
    while (names_[name]++ > 0) name = text(stem, '_', names_[stem]++);
    return name;
  }

  Draft& draft_;
  const ir::Graph& graph_;
  const Ends& ends_;
  const Storage& storage_;
  std::set<ir::Value> edges_;
  std::map<ir::Value, Tensor> tensors_;
  std::map<std::string, int> names_;  // How often each has been tried.
};

}  // namespace

nn::Snapshot assemble(Draft& draft, const Ends& ends, const Storage& storage) {
  return Assembler(draft, ends, storage).run();
}

}  // namespace wootz::formats::onnx::reading

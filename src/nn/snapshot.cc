#include "nn/snapshot.h"

#include <set>

#include "base/error.h"

namespace wootz::nn {
namespace {

template <typename Named>
void check_names(const std::vector<Named>& items, const char* what) {
  std::set<std::string_view> seen;
  for (const Named& item : items) {
    check_name(item.name);
    require(seen.insert(item.name).second, "two ", what, " are named '", item.name, "'");
  }
}

void check_ports(const std::vector<Port>& ports, const ir::Graph& graph, const ir::Values& values,
                 const char* what) {
  check_names(ports, what);
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    require(port.dtype == graph.dtype(values[i]) && (is_number(port.dtype) || port.dtype == DType::kBool),
            "'", port.name, "' is said to be ", port.dtype, ", and is ", graph.dtype(values[i]));
    require(port.shape.rank() <= kMaxRank, "'", port.name, "' has more than ", kMaxRank, " axes");
    for (const int64_t size : port.shape)
      require(kAny <= size && size <= kMaxCount, "'", port.name, "' has the size ", size);
  }
}

void check_function(const Function& function, int64_t weight_count) {
  require(function.graph && !function.graph->is_fixed(), "a function has no generic graph");
  const ir::Graph& graph = *function.graph;
  require(graph.inputs().size() == function.inputs.size() + function.weights.size() + 1 &&
              graph.outputs().size() == function.outputs.size() && !function.outputs.empty(),
          "a graph does not have its function's inputs, weights and outputs");
  check_ports(function.inputs, graph, graph.inputs(), "inputs");
  check_ports(function.outputs, graph, graph.outputs(), "outputs");
  std::set<int64_t> seen;
  for (size_t i = 0; i < function.weights.size(); ++i) {
    const int64_t number = function.weights[i];
    require(0 <= number && number < weight_count && seen.insert(number).second, "a function takes weight ",
            number, " twice, or there is no such weight");
    require(graph.dtype(graph.inputs()[function.inputs.size() + i]) == DType::kFloat32,
            "a graph takes a weight that is not float32");
  }
  require(graph.dtype(graph.inputs().back()) == DType::kInt64, "a graph's seed is not int64");
}

void check_training(const Snapshot::Training& training, const std::vector<Snapshot::Weight>& weights) {
  check_function(training.loss, std::ssize(weights));
  const std::vector<Port>& outputs = training.loss.outputs;
  require(outputs.size() == 1 && outputs[0].dtype == DType::kFloat32 && outputs[0].shape.empty(),
          "the loss is not one float");
  training.optimizer.check();
  require(0 <= training.steps && training.steps <= kMaxCount, "it has taken ", training.steps, " steps");
  require(training.slots.size() == weights.size(), "the optimizer's state is not for these weights");
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::vector<Tensor>& slots = training.slots[i];
    const auto fits = [&](const Tensor& slot) {
      return slot.dtype() == DType::kFloat32 && slot.shape() == weights[i].value.shape();
    };
    require((slots.empty() || std::ssize(slots) == training.optimizer.slot_count()) &&
                std::ranges::all_of(slots, fits),
            "the optimizer's state does not fit the weight '", weights[i].name, "'");
  }
}

}  // namespace

std::string shape_text(const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape)
    sizes += (sizes.empty() ? "" : ",") + (size == kAny ? "?" : std::to_string(size));
  return '[' + sizes + ']';
}

void check_argument_count(const std::vector<Port>& ports, size_t count) {
  if (count == ports.size()) return;
  std::string names;
  for (const Port& port : ports) names += text(names.empty() ? " (" : ", ", "'", port.name, "'");
  fail(ErrorCode::kInvalidArgument, "it takes ", ports.size(), ports.size() == 1 ? " input" : " inputs",
       names, names.empty() ? "" : ")", ", not ", count);
}

void check_argument(const Port& port, DType dtype, const Shape& shape) {
  require(dtype == port.dtype, "the input '", port.name, "' is ", dtype, ", but must be ", port.dtype);
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == kAny || size == wanted; };
  if (std::ranges::equal(shape, port.shape, fits)) return;
  fail(ErrorCode::kInvalidArgument, "the input '", port.name, "' has the shape ", shape_text(shape),
       ", but must have ", shape_text(port.shape));
}

void check_arguments(const std::vector<Port>& ports, std::span<const Tensor> tensors) {
  check_argument_count(ports, tensors.size());
  for (size_t i = 0; i < ports.size(); ++i) check_argument(ports[i], tensors[i].dtype(), tensors[i].shape());
}

void check_name(const std::string& name) {
  require(!name.empty(), "a name must not be empty");
  require(name.size() <= kMaxNameBytes, "a name has ", name.size(), " bytes, but the limit is ",
          kMaxNameBytes);
}

void Snapshot::check() const {
  check_names(weights, "weights");
  for (const Weight& weight : weights) {
    require(weight.value.dtype() == DType::kFloat32 && weight.value.shape().rank() <= kMaxRank,
            "the weight '", weight.name, "' is not float32 of at most ", kMaxRank, " axes");
  }
  check_function(forward, std::ssize(weights));
  if (training) check_training(*training, weights);
}

}  // namespace wootz::nn

#include "tensorflow/claim.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "passes/passes.h"
#include "tensorflow/importer.h"
#include "tensorflow/lowered_loop.h"
#include "tensorflow/objections.h"

namespace wootz::tensorflow {
namespace {

template <typename... Parts>
void decline_if(bool condition, const Parts&... parts) {
  if (condition) fail(ErrorCode::kUnsupported, parts...);
}

// For each node; -1 if none is used.
std::vector<int> find_last_used_outputs(const Topology& topology) {
  std::vector<int> last(topology.size(), -1);
  for (int id = 0; id < topology.size(); ++id) {
    for (const Port input : topology.inputs(id)) last[input.node] = std::max(last[input.node], input.index);
  }
  return last;
}

class Judge {
 public:
  explicit Judge(const Survey& survey)
      : survey_(survey),
        topology_(survey.topology),
        verdicts_(topology_.size()),
        ragged_(find_resized_variables(topology_)) {}

  std::vector<Verdict> run() && {
    const std::vector<int> last_outputs = find_last_used_outputs(topology_);
    for (const int id : topology_.order()) {
      Verdict& verdict = verdicts_[id];
      verdict.is_static = is_static(id);
      ragged_[id] = ragged_[id] || is_ragged(id);
      try {
        check_place(id);
        access_of(topology_.node(id)) == Access::kNone ? try_import(id) : check_access(id);
        decline_if(last_outputs[id] >= std::ssize(verdict.outputs), "it has no output ", last_outputs[id]);
        verdict.claimed = true;
      } catch (const Error& error) {
        verdict.reason = error.what();
      }
    }
    withdraw_from_shared_lists();
    return std::move(verdicts_);
  }

 private:
  bool is_static(int id) const {
    const NodeDef& node = topology_.node(id);
    if (survey_.is_exposed(id)) return false;
    if (node.is_any({"Const", "Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"})) {
      return true;
    }
    const auto is_known = [&](Port input) { return is_static(input); };
    if (node.op == "Switch" || node.op == "Enter" || is_invariant(topology_, id))
      return is_known(topology_.inputs(id).at(0));
    if (node.is_any({"TensorListLength", "TensorListElementShape"}))
      return verdicts_[topology_.inputs(id).at(0).node].claimed;
    return (has_rule(node.op) || node.is_any({"Merge", "ListDiff"})) &&
           std::ranges::all_of(topology_.inputs(id), is_known);
  }

  bool is_static(Port port) const { return verdicts_[port.node].is_static || static_outputs_.contains(port); }

  // Whether data decides the shape of an output, which would then need a new program at nearly every step.
  bool is_ragged(int id) const {
    const NodeDef& node = topology_.node(id);
    const std::vector<Port>& inputs = topology_.inputs(id);
    if (node.mentions_any({"Unique", "NonMaxSuppression"}) || node.is_any({"Where", "DynamicPartition"})) {
      return true;
    }
    if (node.is_any({"UnsortedSegmentSum", "ScatterNd"})) return ragged_[inputs.at(2).node];
    return std::ranges::any_of(inputs, [&](Port input) { return ragged_[input.node]; });
  }

  void check_place(int id) const {
    const NodeDef& node = topology_.node(id);
    decline_if(survey_.liveness.scopes[id] == Liveness::kUnknown, "it cannot be told when it runs");
    decline_if(survey_.liveness.in_condition[id], "it is in the condition of a loop that stays");
    decline_if(survey_.is_exposed(id), "the session's caller feeds or fetches it");
    decline_if(!survey_.needed[id], "the session may not need it");
    decline_if(asks_for_other_kernel(node), "it asks for another kernel");
    constexpr int64_t kMaxClaimedCount = 1 << 22;
    // Constants are there before anything runs. Only those that wait for something stand in a cluster's way.
    decline_if(node.op == "Const" &&
                   (node.controls.empty() || node.at("value").tensor_shape().count() > kMaxClaimedCount),
               "it is a constant");
  }

  void check_access(int id) {
    const NodeDef& node = topology_.node(id);
    const int number = survey_.variables.accessed_by(id);
    decline_if(number < 0, "its variable is not an argument of the graph");
    const DType dtype = computable_dtype(node.at("dtype").type());
    if (access_of(node) == Access::kRead) {
      verdicts_[id].outputs = {dtype};
      return;
    }
    const Variable& variable = survey_.variables[number];
    decline_if(variable.escapes, "another op may update its variable in place");
    // Only functions always put a variable's writes in order.
    decline_if(!survey_.is_function && !variable.writes_are_chained,
               "the session writes its variable more than once, in no order");
    decline_if(!survey_.is_function && survey_.liveness.scopes[id] != Liveness::kAlways,
               "the steps of a session's loop may write its variable at once");
    decline_if(access_of(node) != Access::kAssign && !is_number(dtype), "there is no sum of ", dtype);
    check_regular(id);
    verdicts_[id].inputs = {dtype};
  }

  void check_regular(int id) const {
    for (const Port input : topology_.inputs(id)) {
      decline_if(ragged_[input.node], "the shape of an input depends on data");
    }
  }

  // The promise is kept because this is the very import that the kernel repeats.
  void try_import(int id) {
    const NodeDef& node = topology_.node(id);
    const std::vector<Port>& ports = topology_.inputs(id);
    Verdict& verdict = verdicts_[id];
    verdict.inputs = input_dtypes(node);
    check_regular(id);

    ir::Builder builder(ir::Graph::Kind::kGeneric);
    ir::Values inputs;
    std::vector<Port> open_ports;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (survey_.is_small_constant(ports[i].node)) {
        inputs.push_back(import_node(builder, topology_.node(ports[i].node), {})[0]);
      } else {
        inputs.push_back(builder.input({verdict.inputs[i]}));
        open_ports.push_back(ports[i]);
      }
    }
    const ir::Values outputs = import_node(builder, node, inputs);
    for (const ir::Value output : outputs) verdict.outputs.push_back(builder.dtype(output));
    verdict.works = outputs != inputs && node.op != "Const";

    const ir::Graph graph = std::move(builder).finish(outputs);
    const std::vector<bool> decide_shapes = passes::find_static_inputs(graph);
    std::vector<bool> known(open_ports.size());
    bool has_static_shapes = true;
    for (size_t i = 0; i < open_ports.size(); ++i) {
      known[i] = is_static(open_ports[i]);
      has_static_shapes &= known[i] || !decide_shapes[i];
    }
    if (!node.is_any({kLoopOp, kBranchOp})) {
      ragged_[id] = !has_static_shapes;
      return decline_if(ragged_[id], "its sizes or axes come from data, which may change at each step");
    }
    decline_if(!has_static_shapes,
               "data decides how many steps it takes, or a branch, a size or an index in it");
    // The compiler would have to do all that arithmetic itself, and might round it otherwise.
    for (size_t i = 0; i < open_ports.size(); ++i) {
      decline_if(node.op == kLoopOp && decide_shapes[i] && graph.dtype(graph.inputs()[i]) == DType::kFloat32,
                 "floats decide how many steps it takes, or a branch, a size or an index in it");
    }
    const std::vector<bool> follow = passes::find_static_outputs(graph, known);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (verdict.outputs[i] != DType::kFloat32 && follow[i]) static_outputs_.insert({id, i});
    }
  }

  // The engine's lists are not TensorFlow's, so the nodes that share one are all claimed, or none is.
  void withdraw_from_shared_lists() {
    std::vector<std::vector<int>> partners(topology_.size());
    const auto is_list = [&](int id, const ir::DTypes& dtypes, size_t index) {
      return verdicts_[id].claimed && index < dtypes.size() && dtypes[index] == DType::kList;
    };
    std::vector<int> pending;
    for (int id = 0; id < topology_.size(); ++id) {
      if (!verdicts_[id].claimed) pending.push_back(id);
      for (size_t i = 0; i < topology_.inputs(id).size(); ++i) {
        const Port input = topology_.inputs(id)[i];
        if (!is_list(id, verdicts_[id].inputs, i) &&
            !is_list(input.node, verdicts_[input.node].outputs, input.index))
          continue;
        partners[id].push_back(input.node);
        partners[input.node].push_back(id);
      }
    }
    for (const int culprit : pending) {
      const NodeDef& node = topology_.node(culprit);
      const std::string reason =
          node.op == "_Arg" || node.op == "_Retval"
              ? "its lists go from one function to another, as under a tape outside tf.function"
              : text("it shares a list with what stays: ", verdicts_[culprit].reason);
      for (std::vector<int> reached = partners[culprit]; !reached.empty();) {
        const int id = reached.back();
        reached.pop_back();
        if (!std::exchange(verdicts_[id].claimed, false)) continue;
        verdicts_[id].reason = reason;
        reached.insert(reached.end(), partners[id].begin(), partners[id].end());
      }
    }
  }

  const Survey& survey_;
  const Topology& topology_;
  std::vector<Verdict> verdicts_;
  std::vector<bool> ragged_;
  std::set<Port> static_outputs_;  // Of loops and branches, some of whose outputs are not.
};

}  // namespace

std::vector<Verdict> judge(const Survey& survey) {
  if (const std::string objection = find_objection(survey.topology); !objection.empty()) {
    return std::vector<Verdict>(survey.topology.size(), {.reason = objection});
  }
  return Judge(survey).run();
}

}  // namespace wootz::tensorflow

#include "tensorflow/cut.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/importer.h"

namespace wootz::tensorflow {
namespace {

using Names = std::set<std::string>;

// The new graph as it grows, and what has become of the nodes that clusters have absorbed.
struct Ledger {
  // An absorbed node's output, as the graph around its cluster now gets it.
  struct Substitute {
    Wire wire;
    bool must_wait = false;  // Having the value does not show that all before the node is done.
  };

  Ledger(const Survey& given, const std::vector<Cluster>& clusters)
      : survey(given), homes(survey.topology.size(), nullptr), completions(survey.topology.size()) {
    for (const Cluster& cluster : clusters) {
      for (const int id : cluster) homes[id] = &cluster;
    }
    for (int id = 0; id < survey.topology.size(); ++id) {
      for (const Port input : survey.topology.inputs(id)) {
        used.insert(input);
        const bool copied = homes[id] != nullptr && survey.is_small_constant(input.node);
        if (homes[input.node] != homes[id] && !copied) exported.insert(input);
      }
    }
  }

  // The node to wait for in place of this one.
  const std::string& completion(int id) const {
    return homes[id] != nullptr ? completions[id] : survey.topology.node(id).name;
  }

  // Where a port's value is now. Adds to `waits` what its consumer must also wait for.
  Wire follow(Port port, Names& waits) const {
    const NodeDef& node = survey.topology.node(port.node);
    if (homes[port.node] == nullptr) {
      const bool is_constant = node.op == "Const" && !survey.is_exposed(port.node);
      return {.endpoint = {node.name, port.index},
              .is_weight = is_constant || access_of(node) == Access::kRead};
    }
    const Substitute& substitute = substitutes.at(port);
    if (substitute.must_wait) waits.insert(completions[port.node]);
    return substitute.wire;
  }

  void add_no_op(const std::string& name, const std::string& device, const Names& waits) {
    nodes.push_back({.name = name, .op = "NoOp", .device = device, .controls = {waits.begin(), waits.end()}});
  }

  void add_identity(const std::string& name, const std::string& device, const Wire& value,
                    const Names& waits) {
    nodes.push_back({.name = name,
                     .op = "Identity",
                     .device = device,
                     .inputs = {value.endpoint},
                     .controls = {waits.begin(), waits.end()},
                     .attributes = {{"T", Attribute::of_type(value.dtype)}}});
  }

  const Survey& survey;
  std::vector<const Cluster*> homes;
  std::set<Port> used;
  std::set<Port> exported;  // Used outside the producer's cluster.
  std::map<Port, Substitute> substitutes;
  std::vector<std::string> completions;
  std::vector<NodeDef> nodes;
};

// Makes the nodes that stand for one cluster: start -> reads -> the cluster op -> writes -> done.
class Cutter {
 public:
  Cutter(Ledger& ledger, const std::vector<Verdict>& verdicts, const Cluster& cluster, std::string name)
      : ledger_(ledger),
        topology_(ledger.survey.topology),
        verdicts_(verdicts),
        cluster_(cluster),
        device_(topology_.node(cluster[0]).device),
        builder_(std::move(name), device_) {}

  void run() && {
    for (const int id : cluster_) {
      if (access_of(topology_.node(id)) != Access::kNone) slot_of(id).accesses.push_back(id);
    }
    for (const int id : cluster_) absorb(id);
    write_back();
    leave_substitutes();
    finish();
  }

 private:
  // A variable, as the cluster sees it.
  struct Slot {
    std::vector<int> accesses;
    std::optional<Wire> value;  // As of the access that was absorbed last.
    int last_write = -1;
    Wire written;  // The operand of the real write.
  };

  bool is_member(int id) const { return ledger_.homes[id] == &cluster_; }
  Slot& slot_of(int id) { return slots_[ledger_.survey.variables.accessed_by(id)]; }

  void absorb(int id) {
    const NodeDef& node = topology_.node(id);
    const Verdict& verdict = verdicts_[id];
    const Access access = access_of(node);
    if (is_write(access) || std::ranges::any_of(topology_.predecessors(id),
                                                [&](int before) { return after_write_.contains(before); })) {
      after_write_.insert(id);
    }
    for (const int control : topology_.controls(id)) wait_for(control);
    if (access != Access::kNone) return absorb_access(id, access);
    if (node.op == "Const") {
      wires_[{id, 0}] = copy_constant(id, verdict.outputs[0]);
      return;
    }
    std::vector<Wire> inputs;
    inputs.reserve(verdict.inputs.size());
    for (size_t i = 0; i < verdict.inputs.size(); ++i)
      inputs.push_back(wire(topology_.inputs(id)[i], verdict.inputs[i]));
    if (verdict.works) builder_.add(node, inputs);
    for (int i = 0; i < std::ssize(verdict.outputs); ++i) {
      wires_[{id, i}] = verdict.works ? Wire{{node.name, i}, verdict.outputs[i], true} : inputs[i];
    }
  }

  void absorb_access(int id, Access access) {
    const NodeDef& node = topology_.node(id);
    Slot& slot = slot_of(id);
    if (id == cluster_[0] && ledger_.survey.liveness.scopes[id] != Liveness::kAlways) wait_for_handle(node);
    if (access == Access::kRead) {
      if (ledger_.used.contains({id, 0})) wires_[{id, 0}] = value_of(slot, node);
      return;
    }
    const Wire operand = wire(topology_.inputs(id).at(1), verdicts_[id].inputs[0]);
    const bool accumulates = only_accumulates(slot);
    if (access == Access::kAssign) {
      slot.value = operand;
    } else if (!accumulates || id != slot.accesses.back()) {
      builder_.add({.name = node.name,
                    .op = access == Access::kAdd ? "AddV2" : "Sub",
                    .attributes = {{"T", node.at("dtype")}, {kSameShapeMark, Attribute::of_flag(true)}}},
                   {value_of(slot, node), operand});
      slot.value = Wire{{node.name}, operand.dtype, true};
    }
    slot.last_write = id;
    slot.written = accumulates ? operand : slot.value.value_or(operand);
  }

  // Counters and running totals keep TensorFlow's own atomic addition, so that threads lose none of them.
  // Beside weights that stay on the GPU they stay too: if it is lost, all must go back to the same step.
  bool only_accumulates(const Slot& slot) const {
    const Variable& variable =
        ledger_.survey.variables[ledger_.survey.variables.accessed_by(slot.accesses[0])];
    if (variable.writes != 1 || ledger_.survey.may_defer) return false;
    const auto adds = [&](int id) { return is_update(access_of(topology_.node(id))); };
    return variable.may_be_scalar ? std::ranges::any_of(slot.accesses, adds) : adds(slot.accesses[0]);
  }

  Wire value_of(Slot& slot, const NodeDef& access) {
    if (slot.value) return *slot.value;
    // A session keeps one kernel for each name of a stateful node, whichever of its graphs that is in.
    reads_.push_back({.name = text(builder_.name(), "/read_", reads_.size(), '_', access.at("dtype").type()),
                      .op = "ReadVariableOp",
                      .device = device_,
                      .inputs = {access.inputs.at(0)},
                      .attributes = {{"dtype", access.at("dtype")}}});
    return slot.value.emplace(Wire{
        .endpoint = {reads_.back().name}, .dtype = to_dtype(access.at("dtype").type()), .is_weight = true});
  }

  Wire wire(Port port, DType dtype) {
    if (is_member(port.node)) return wires_.at(port);
    if (ledger_.survey.is_small_constant(port.node)) {
      if (!topology_.controls(port.node).empty()) wait_for(port.node);
      return copy_constant(port.node, dtype);
    }
    Wire found = ledger_.follow(port, waits_);
    found.dtype = dtype;
    wait_for_value(found);
    return found;
  }

  Wire copy_constant(int id, DType dtype) {
    if (copied_.insert(id).second) builder_.add(topology_.node(id), {});
    return {{topology_.node(id).name}, dtype, true};
  }

  void wait_for(int id) {
    if (!is_member(id)) waits_.insert(ledger_.completion(id));
  }

  void wait_for_value(const Wire& wire) {
    const Endpoint& source = wire.endpoint;
    const int id = topology_.id_of(source.node);
    if (id >= 0 && topology_.predecessors(id).empty() && is_ready_at_once(topology_.node(id))) return;
    if (id < 0 || (!ledger_.survey.is_exposed(id) && !topology_.node(id).is_any({"Switch", "_SwitchN"}))) {
      waits_.insert(source.node);
      return;
    }
    // A control edge would run a node even if its output is fed, and would not tell which way a Switch went.
    const std::string name = text(builder_.name(), "/arrival_", id, '_', source.index);
    if (waits_.insert(name).second) ledger_.add_identity(name, device_, wire, {});
  }

  // The cluster must run just when its first node would have, which a handle alone may decide.
  void wait_for_handle(const NodeDef& access) {
    ledger_.nodes.push_back({.name = builder_.name() + "/arrival",
                             .op = "Identity",
                             .device = device_,
                             .inputs = {access.inputs.at(0)},
                             .attributes = {{"T", Attribute::of_type(DataType::kResource)}}});
    waits_.insert(ledger_.nodes.back().name);
  }

  static bool is_ready_at_once(const NodeDef& node) {
    return node.op == "_Arg" || node.op == "Const" || node.op == "Placeholder";
  }

  // A real write takes the name of the last one that it stands for.
  void write_back() {
    for (const auto& [number, slot] : slots_) {
      if (slot.last_write < 0) continue;
      NodeDef write = topology_.node(slot.last_write);
      if (access_of(write) != Access::kAssign && !only_accumulates(slot)) {
        write.op = "AssignVariableOp";
        if (!ledger_.survey.is_function) write.name += "/as_assignment";  // See `value_of`.
        write.attributes = {{"dtype", write.at("dtype")}};
      }
      write.inputs.at(1) = builder_.outside(slot.written);
      write.controls = slot.written.is_inside ? std::vector<std::string>{} : std::vector{builder_.name()};
      writes_.insert(write.name);
      ledger_.nodes.push_back(std::move(write));
    }
  }

  void leave_substitutes() {
    const std::string done = builder_.name() + "/done";
    if (!writes_.empty()) ledger_.add_no_op(done, device_, writes_);
    for (const int id : cluster_) {
      const std::string& name = topology_.node(id).name;
      ledger_.completions[id] = after_write_.contains(id) ? done : builder_.name();
      if (ledger_.survey.preserved[id] && !writes_.contains(name)) {
        ledger_.add_no_op(name, device_, {ledger_.completions[id]});
      }
    }
    for (const auto& [port, wire] : wires_) {
      if (!ledger_.exported.contains(port)) continue;
      ledger_.substitutes[port] = {
          .wire = {.endpoint = builder_.outside(wire), .dtype = wire.dtype, .is_weight = wire.is_weight},
          .must_wait = !wire.is_inside || after_write_.contains(port.node)};
    }
  }

  void finish() {
    const std::string start = builder_.name() + "/start";
    const bool reads_wait = !reads_.empty() && !waits_.empty();
    if (reads_wait) ledger_.add_no_op(start, device_, std::exchange(waits_, {}));
    for (NodeDef& read : reads_) {
      if (reads_wait) read.controls = {start};
      waits_.insert(read.name);
      ledger_.nodes.push_back(std::move(read));
    }
    NodeDef node = std::move(builder_).finish(title());
    for (const Endpoint& input : node.inputs) waits_.erase(input.node);
    node.controls = {waits_.begin(), waits_.end()};
    ledger_.nodes.push_back(std::move(node));
  }

  // The name of the node that best tells the user which part of the model this is.
  const std::string& title() const {
    const auto prominence = [&](int id) {
      const std::string& op = topology_.node(id).op;
      if (op.starts_with("WootzRecurrent") || op == kLoopOp) return 3;
      if (op.find("MatMul") != std::string::npos || is_convolution(topology_.node(id))) return 2;
      return verdicts_[id].works ? 1 : 0;
    };
    return topology_.node(*std::ranges::max_element(cluster_, {}, prominence)).name;
  }

  Ledger& ledger_;
  const Topology& topology_;
  const std::vector<Verdict>& verdicts_;
  const Cluster& cluster_;
  const std::string device_;
  ClusterBuilder builder_;

  std::map<Port, Wire> wires_;
  std::map<int, Slot> slots_;
  std::set<int> copied_;
  std::set<int> after_write_;  // Writes, and the members that follow from one.
  std::vector<NodeDef> reads_;
  Names writes_;
  Names waits_;  // What must finish before the cluster starts.
};

// Adds a node that stays, with its edges from absorbed nodes led elsewhere.
void keep(Ledger& ledger, int id, const std::string& prefix) {
  const Topology& topology = ledger.survey.topology;
  NodeDef node = topology.node(id);
  // TensorFlow may drop a control edge into one of these, and then prune the writes that only it kept.
  const bool needs_relay = node.op == "_Retval" || node.op == "Merge";
  Names waits;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Wire wire = ledger.follow(topology.inputs(id)[i], waits);
    node.inputs[i] = wire.endpoint;
    if (!needs_relay || waits.empty()) continue;
    node.inputs[i] = {text(prefix, "relay_", id, '_', i)};
    ledger.add_identity(node.inputs[i].node, node.device, wire, std::exchange(waits, {}));
  }
  for (const int control : topology.controls(id)) waits.insert(ledger.completion(control));
  node.controls = {waits.begin(), waits.end()};
  ledger.nodes.push_back(std::move(node));
}

std::string free_prefix(const Topology& topology) {
  std::string prefix = "wootz_";
  for (int id = 0; id < topology.size(); ++id) {
    // Extended by a letter that this name lacks there, the prefix matches neither it nor an earlier name.
    const std::string& name = topology.node(id).name;
    if (name.starts_with(prefix)) prefix += name[prefix.size()] == '_' ? '0' : '_';
  }
  return prefix;
}

}  // namespace

std::vector<NodeDef> cut(const Survey& survey, const std::vector<Verdict>& verdicts,
                         const std::vector<Cluster>& clusters) {
  Ledger ledger(survey, clusters);
  const std::string prefix = free_prefix(survey.topology);
  for (size_t i = 0; i < clusters.size(); ++i) {
    Cutter(ledger, verdicts, clusters[i], text(prefix, "cluster_", i)).run();
  }
  for (int id = 0; id < survey.topology.size(); ++id) {
    if (ledger.homes[id] == nullptr) keep(ledger, id, prefix);
  }
  return std::move(ledger.nodes);
}

}  // namespace wootz::tensorflow

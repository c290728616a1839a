// The innermost loops and branches are raised first, and then the graph is looked at again.

#include "tensorflow/raising.h"

#include <algorithm>
#include <optional>

#include "base/function_ref.h"
#include "tensorflow/importer.h"
#include "tensorflow/liveness.h"
#include "tensorflow/lowered_loop.h"
#include "tensorflow/outline.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow {
namespace {

using rules::decline_unless;

constexpr const char* kBranchSuffix = "/wootz_branch";

bool is_control_flow(const NodeDef& node) {
  return node.is_any({"Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"});
}

bool is_handle(const NodeDef& node) { return node.or_zero("T").type() == DataType::kResource; }

// Leads handles round the Identity nodes that only TensorFlow could run, and that would split clusters.
void bypass_handles(GraphDef& graph, const Demands& demands) {
  const Topology topology(graph);
  const std::vector<bool> preserved = mark_named(topology, demands.preserved);
  std::vector<std::optional<Endpoint>> sources(topology.size());
  for (const int id : topology.order()) {
    NodeDef& node = graph.nodes[id];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<Endpoint>& source = sources[topology.inputs(id)[i].node];
      if (source) node.controls.push_back(std::exchange(node.inputs[i], *source).node);
    }
    // Control edges do not carry a Switch's choice, and are not kept into the others.
    const auto needs_data = [&](int other) { return topology.node(other).is_any({"Merge", "_Retval"}); };
    if (node.op != "Identity" || !is_handle(node) || preserved[id] ||
        topology.node(topology.id_of(node.inputs.at(0).node)).is_any({"Switch", "_SwitchN"}) ||
        std::ranges::any_of(topology.successors(id), needs_data)) {
      continue;
    }
    sources[id] = node.inputs[0];
    node.op = "NoOp";
    node.controls.push_back(node.inputs[0].node);
    node.inputs.clear();
    node.attributes.clear();
  }
}

class LoopRaiser {
 public:
  LoopRaiser(const Topology& topology, const std::vector<bool>& preserved, const std::vector<bool>& resized,
             const LoweredLoop& loop, int condition)
      : topology_(topology),
        resized_(resized),
        loop_(loop),
        condition_(condition),
        outline_(topology, preserved, topology.node(condition).name, kLoopOp,
                 topology.node(condition).device) {}

  Replacements run() && {
    sort_nodes();
    check_length();
    std::vector<Port> next;
    for (const int merge : states_) {
      decline_unless(!resized_[merge], "one of its variables changes size from step to step");
      values_[merge] = {outline_.name(), static_cast<int>(next.size())};
      outline_.add_operand({merge, 0}, {topology_.node(enter_of(merge)).name},
                           topology_.node(merge).at("T").type());
      next.push_back(topology_.inputs(back_edge_of(topology_, merge)).at(0));
    }
    decline_unless(!next.empty(), "nothing in it changes");
    for (const int enter : loop_.enters) {
      outline_.add_entrance(enter);
      if (topology_.node(enter).or_zero("is_constant").flag()) add_invariant(enter, enter);
    }
    for (const int merge : invariants_) add_invariant(merge, enter_of(merge));
    outline_.add_members(members_);
    outline_.add_function("condition", {topology_.inputs(condition_).at(0)});
    outline_.add_function("body", next);
    for (const int exit : loop_.exits) {
      const Port input = topology_.inputs(exit).at(0);
      decline_unless(tests_loop_condition(topology_, input.node) && input.index == 0 &&
                         values_.contains(topology_.inputs(input.node)[0].node),
                     "it has an unusual Exit");
      outline_.add_exit(exit, values_[topology_.inputs(input.node)[0].node]);
    }
    return std::move(outline_).finish();
  }

 private:
  void sort_nodes() {
    for (const int id : loop_.inside) {
      const NodeDef& node = topology_.node(id);
      if (!is_control_flow(node)) {
        members_.push_back(id);
        continue;
      }
      if (tests_loop_condition(topology_, id)) {
        outline_.forward({id, 1}, topology_.inputs(id)[0]);
      } else if (back_edge_of(topology_, id) >= 0) {
        (is_invariant(topology_, id) ? invariants_ : states_).push_back(id);
      } else {
        decline_unless(id == condition_ || node.op == "NextIteration",
                       "it holds a loop or a branch that stays, or that is nested more than ", kMaxNesting,
                       " deep");
      }
      outline_.drop(id);
    }
  }

  int enter_of(int merge) const {
    const std::vector<Port>& inputs = topology_.inputs(merge);
    const int enter = inputs[inputs[0].node == back_edge_of(topology_, merge) ? inputs.size() - 1 : 0].node;
    decline_unless(inputs.size() == 2 && topology_.node(enter).op == "Enter", "it has an unusual Merge");
    return enter;
  }

  void add_invariant(int id, int enter) {
    const NodeDef& node = topology_.node(enter);
    values_[id] = {node.name};
    is_handle(node) ? outline_.add_handle({id, 0}, {node.name})
                    : outline_.add_operand({id, 0}, {node.name}, node.at("T").type());
  }

  // Looks at the constants that the condition compares with.
  void check_length() const {
    std::set<int> seen;
    for (std::vector<int> pending = {condition_}; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      const NodeDef& node = topology_.node(id);
      if (node.op == "Const" && is_index(find_dtype(node.at("dtype").type()).value_or(DType::kBool)) &&
          node.at("value").tensor_shape().empty()) {
        decline_unless(std::abs(node.at("value").tensor().number(0)) <= kMaxConstantSteps,
                       "it may take more than ", kMaxConstantSteps, " steps");
      }
      const bool passes = node.is_any({"LoopCond", "LogicalAnd", "Less", "LessEqual", "Greater",
                                       "GreaterEqual", "NotEqual", "Identity", "Merge", "Enter"});
      if (!passes || !seen.insert(id).second) continue;
      for (const Port input : topology_.inputs(id)) pending.push_back(input.node);
    }
  }

  const Topology& topology_;
  const std::vector<bool>& resized_;
  const LoweredLoop& loop_;
  const int condition_;
  Outline outline_;
  std::vector<int> states_, invariants_, members_;
  std::map<int, Endpoint> values_;  // Of variables after the loop, by Merge or constant Enter.
};

// The nodes that hang together by edges in the two ways of one Switch.
struct LoweredBranch {
  std::set<int> switches, members, merges;
};

LoweredBranch find_branch(const Topology& topology, const Liveness& liveness, int first) {
  const auto is_inside = [&](int scope) {
    return scope == liveness.ways[first][0] || scope == liveness.ways[first][1];
  };
  const auto is_switch = [&](int id) { return liveness.ways[id] == liveness.ways[first]; };
  LoweredBranch branch;
  for (std::vector<int> pending = {first}; !pending.empty();) {
    const int id = pending.back();
    pending.pop_back();
    std::set<int>& kind = is_switch(id)                    ? branch.switches
                          : is_inside(liveness.scopes[id]) ? branch.members
                                                           : branch.merges;
    if (!kind.insert(id).second) continue;
    for (const int other : topology.predecessors(id)) {
      if (!is_switch(id) && (is_switch(other) || is_inside(liveness.scopes[other]))) pending.push_back(other);
    }
    if (&kind != &branch.merges)
      pending.insert(pending.end(), topology.successors(id).begin(), topology.successors(id).end());
  }
  return branch;
}

Replacements raise_branch(const Topology& topology, const Liveness& liveness, const LoweredBranch& branch,
                          Outline outline) {
  const int first = *branch.switches.begin();
  const auto is_within = [&](int id) { return branch.switches.contains(id) || branch.members.contains(id); };
  for (const int id : branch.switches) {
    const NodeDef& node = topology.node(id);
    outline.add_entrance(id);
    outline.forward({id, 1}, {id, 0});
    is_handle(node) ? outline.add_handle({id, 0}, {node.name})
                    : outline.add_operand({id, 0}, {node.name}, node.at("T").type());
  }
  const auto keep_waits = [&](int id) {
    for (const int control : topology.controls(id)) {
      if (!is_within(control)) outline.wait_for(control);
    }
  };
  std::vector<int> members(branch.members.begin(), branch.members.end());
  std::ranges::sort(members, {}, [&](int id) { return topology.position(id); });
  for (const int id : members) {
    decline_unless(!is_control_flow(topology.node(id)), "it holds a loop or a branch that stays");
    keep_waits(id);
  }
  outline.add_members(members);

  std::array<std::vector<Port>, 2> results;
  for (const int id : branch.merges) {
    decline_unless(topology.node(id).op == "Merge" && topology.inputs(id).size() == 2,
                   "its ways do not meet");
    outline.add_exit(id, {outline.name(), static_cast<int>(results[0].size())});
    keep_waits(id);
    for (const Port input : topology.inputs(id)) {
      decline_unless(is_within(input.node), "its ways do not meet");
      const bool is_then = branch.switches.contains(input.node)
                               ? input.index == 1
                               : liveness.scopes[input.node] == liveness.ways[first][1];
      results[is_then ? 1 : 0].push_back(input);
    }
    const auto reads_choice = [&](int other) {
      return std::ranges::count(topology.inputs(other), Port{id, 1}) > 0;
    };
    decline_unless(
        results[0].size() == results[1].size() && std::ranges::none_of(topology.successors(id), reads_choice),
        "it has an unusual Merge");
  }
  decline_unless(!branch.merges.empty(), "its ways do not meet");
  outline.add_function("else", results[0]);
  outline.add_function("then", results[1]);
  outline.add_predicate(topology.node(first).inputs.at(1));
  return std::move(outline).finish();
}

// One round over a graph.
class Round {
 public:
  Round(const GraphDef& graph, const Demands& demands, const Refusals& refusals)
      : topology_(graph), preserved_(mark_named(topology_, demands.preserved)), refusals_(refusals) {
    const std::vector<bool> resized = find_resized_variables(topology_);
    for (const LoweredLoop& loop : find_loops(topology_)) {
      const auto condition = std::ranges::find(
          loop.inside, "LoopCond", [&](int id) -> const std::string& { return topology_.node(id).op; });
      if (condition == loop.inside.end()) continue;
      attempt(topology_.node(*condition).name,
              [&] { return LoopRaiser(topology_, preserved_, resized, loop, *condition).run(); });
    }
    const Liveness liveness = find_liveness(topology_);
    std::set<int> seen;
    for (int id = 0; id < topology_.size(); ++id) {
      if (liveness.ways[id][0] == Liveness::kUnknown || tests_loop_condition(topology_, id) ||
          seen.contains(id))
        continue;
      const LoweredBranch branch = find_branch(topology_, liveness, id);
      seen.insert(branch.switches.begin(), branch.switches.end());
      const NodeDef& node = topology_.node(id);
      const std::string name = node.name + kBranchSuffix;
      attempt(name, [&] {
        return raise_branch(topology_, liveness, branch,
                            Outline(topology_, preserved_, name, kBranchOp, node.device));
      });
    }
  }

  // The graph with what was raised. Nothing if that would have a cycle, as branches that share nodes may
  // make.
  std::optional<GraphDef> result() && {
    GraphDef graph;
    for (int id = 0; id < topology_.size(); ++id) {
      if (!replacements_.contains(id)) graph.nodes.push_back(topology_.node(id));
      std::ranges::move(replacements_[id], std::back_inserter(graph.nodes));
    }
    try {
      const Topology check(graph);
    } catch (const Error&) {
      return std::nullopt;
    }
    return graph;
  }

  std::vector<std::string> raised;
  Refusals failures;

 private:
  void attempt(const std::string& name, FunctionRef<Replacements()> raise_one) {
    if (refusals_.contains(name)) return;
    try {
      replacements_.merge(raise_one());
      raised.push_back(name);
    } catch (const Error& error) {
      failures[name] = error.what();
    }
  }

  const Topology topology_;
  const std::vector<bool> preserved_;
  const Refusals& refusals_;
  Replacements replacements_;
};

}  // namespace

std::vector<NodeDef> raise(std::vector<NodeDef> nodes, const Demands& demands, Refusals& refusals) {
  GraphDef graph{.nodes = std::move(nodes)};
  for (int depth = 0;;) {
    bypass_handles(graph, demands);
    if (std::ranges::none_of(graph.nodes, is_control_flow)) break;
    Round round(graph, demands, refusals);
    if (round.raised.empty() || depth == kMaxNesting) {
      refusals.merge(round.failures);
      for (const std::string& name : round.raised)
        refusals[name] = text("it is nested more than ", kMaxNesting, " deep");
      break;
    }
    const std::vector<std::string> raised = round.raised;
    if (std::optional<GraphDef> next = std::move(round).result()) {
      graph = std::move(*next);
      ++depth;
      continue;
    }
    const bool has_branch = std::ranges::any_of(raised, is_branch_name);
    for (const std::string& name : raised) {
      if (is_branch_name(name) || !has_branch) refusals[name] = "it is entangled with another branch";
    }
  }
  return std::move(graph.nodes);
}

bool is_branch_name(std::string_view name) { return name.ends_with(kBranchSuffix); }

}  // namespace wootz::tensorflow

#include "tensorflow/liveness.h"

#include <map>
#include <set>
#include <string_view>

#include "tensorflow/lowered_loop.h"

namespace wootz::tensorflow {
namespace {

bool is(const NodeDef& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && std::string_view(node.op).substr(3) == op);
}

bool is_switch(const NodeDef& node) { return is(node, "Switch") || node.op == "_SwitchN"; }

// The conditions under which nodes run, as a tree: each is a loop, or one way of a branch, within its parent.
class Scopes {
 public:
  static constexpr int kAlways = Liveness::kAlways;
  static constexpr int kUnknown = Liveness::kUnknown;

  int loop(int parent, std::string_view frame) { return child({.parent = parent, .frame = frame}); }

  int branch(int parent, Port predicate, int way, int64_t ways) {
    return child({.parent = parent, .predicate = predicate, .way = way, .ways = ways});
  }

  bool is_loop(int scope) const { return !scopes_[scope].frame.empty(); }

  // Where a node runs that needs values from both.
  int both(int a, int b) const {
    if (a == kUnknown || b == kUnknown) return kUnknown;
    if (depths_[a] < depths_[b]) std::swap(a, b);
    int ancestor = a;
    while (depths_[ancestor] > depths_[b]) ancestor = scopes_[ancestor].parent;
    return ancestor == b ? a : kUnknown;
  }

  // Where a node runs that needs a value from any one.
  int any(const std::set<int>& choices) const {
    if (choices.empty() || choices.contains(kUnknown)) return kUnknown;
    if (choices.size() == 1) return *choices.begin();
    const Scope& first = scopes_[*choices.begin()];
    for (const int choice : choices) {
      const Scope& other = scopes_[choice];
      if (other.parent != first.parent || other.predicate != first.predicate ||
          other.ways != std::ssize(choices)) {
        return kUnknown;
      }
    }
    return first.parent;
  }

  // Where the successors of an Exit run. Its input must come from the false way of the loop's own branch.
  int after_loop(int scope) const {
    const Scope& last = scopes_[scope];
    const Scope& frame = scopes_[last.parent];
    return last.ways == 2 && last.way == 0 && !frame.frame.empty() ? frame.parent : kUnknown;
  }

 private:
  static constexpr int kMaxDepth = 64;

  struct Scope {
    int parent = kAlways;
    std::string_view frame;
    Port predicate;
    int way = 0;
    int64_t ways = 0;

    auto operator<=>(const Scope&) const = default;
  };

  int child(const Scope& scope) {
    if (scope.parent == kUnknown || depths_[scope.parent] == kMaxDepth) return kUnknown;
    const auto [entry, is_new] = ids_.emplace(scope, static_cast<int>(scopes_.size()));
    if (is_new) {
      scopes_.push_back(scope);
      depths_.push_back(depths_[scope.parent] + 1);
    }
    return entry->second;
  }

  std::vector<Scope> scopes_ = {{}, {}};
  std::vector<int> depths_ = {0, 0};
  std::map<Scope, int> ids_;
};

}  // namespace

Liveness find_liveness(const Topology& topology) {
  Scopes scopes;
  std::vector<int> after(topology.size());     // Where a node's successors run, if it is not a Switch.
  std::vector<Port> origins(topology.size());  // Of first outputs, past any Identity.
  const auto origin = [&](Port port) { return port.index == 0 ? origins[port.node] : port; };
  const auto scope_of = [&](Port port) {
    const NodeDef& node = topology.node(port.node);
    if (!is_switch(node)) return after[port.node];
    const int64_t ways = node.op == "_SwitchN" ? node.at("num_outs").integer() : 2;
    return scopes.branch(after[port.node], origin(topology.inputs(port.node).at(1)), port.index, ways);
  };

  Liveness liveness{std::vector<int>(topology.size()), std::vector<bool>(topology.size()),
                    std::vector(topology.size(), std::array{Scopes::kUnknown, Scopes::kUnknown})};
  for (const int id : topology.order()) {
    const NodeDef& node = topology.node(id);
    origins[id] = is(node, "Identity") ? origin(topology.inputs(id).at(0)) : Port{id, 0};
    int scope = Scopes::kAlways;
    if (is(node, "Merge")) {
      std::set<int> choices;
      for (const Port input : topology.inputs(id)) {
        if (!is(topology.node(input.node), "NextIteration")) choices.insert(scope_of(input));
      }
      scope = scopes.any(choices);
    } else {
      for (const Port input : topology.inputs(id)) scope = scopes.both(scope, scope_of(input));
      for (const int control : topology.controls(id)) scope = scopes.both(scope, after[control]);
    }
    liveness.scopes[id] = scope;
    liveness.in_condition[id] = scopes.is_loop(scope);
    if (is(node, "Enter")) scope = scopes.loop(scope, node.at("frame_name").string());
    after[id] = is(node, "Exit") ? scopes.after_loop(scope) : scope;
    if (node.op == "Switch") liveness.ways[id] = {scope_of({id, 0}), scope_of({id, 1})};
  }
  return liveness;
}

std::vector<std::pair<int, int>> find_loop_orderings(const Topology& topology) {
  // The first Exit is a hub, which keeps the count of edges linear.
  std::vector<std::pair<int, int>> orderings;
  for (const LoweredLoop& loop : find_loops(topology)) {
    if (loop.exits.empty()) continue;
    for (const int enter : loop.enters) orderings.emplace_back(enter, loop.exits[0]);
    for (size_t i = 1; i < loop.exits.size(); ++i) orderings.emplace_back(loop.exits[0], loop.exits[i]);
  }
  return orderings;
}

}  // namespace wootz::tensorflow

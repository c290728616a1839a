#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tensorflow/topology.h"

namespace wootz::tensorflow {

// Changes to a graph: what takes the place of each of some nodes.
using Replacements = std::map<int, std::vector<NodeDef>>;

// Takes the nodes inside a loop or a branch out of their graph, and makes one node of them.
// Each method throws kUnsupported, with the reason, if that cannot be done.
class Outline {
 public:
  // `preserved` marks the nodes that must keep their names.
  Outline(const Topology& topology, const std::vector<bool>& preserved, std::string name, const char* op,
          std::string device);

  const std::string& name() const { return node_.name; }

  // A node on the way in. It stays, as an Identity, and all that was inside waits for it.
  void add_entrance(int id);

  // Has the functions take the value of `inside` as an argument, which the new node gets from `outside`.
  void add_operand(Port inside, Endpoint outside, DataType type);

  // Says that two ports inside have one value, or that one is a variable's handle from outside.
  void forward(Port port, Port source) { sources_[port] = source; }
  void add_handle(Port inside, Endpoint outside) { handles_[inside] = std::move(outside); }

  // The nodes that do the work, after their inputs. Those that read variables move before the new node.
  void add_members(const std::vector<int>& members);

  // An attribute of the new node: the function that gives these values.
  void add_function(const char* attribute, const std::vector<Port>& results);

  // A node that goes. If it is a way out, it stays as an Identity of `value`.
  void drop(int id);
  void add_exit(int id, Endpoint value);

  // A last input that the functions do not take.
  void add_predicate(Endpoint predicate);

  void wait_for(int id) { waits_.insert(topology_.node(id).name); }

  Replacements finish() &&;

 private:
  Port source_of(Port port) const;
  void hoist_read(int id);

  const Topology& topology_;
  const std::vector<bool>& preserved_;
  NodeDef node_;
  std::vector<DType> dtypes_;  // Of the operands.
  std::map<Port, int> arguments_;
  std::map<Port, Port> sources_;
  std::map<Port, Endpoint> handles_;
  std::set<int> members_;
  std::set<std::string> waits_;
  std::vector<NodeDef> reads_;
  Replacements replacements_;
};

}  // namespace wootz::tensorflow

#pragma once

#include <map>
#include <string>
#include <vector>

#include "fuzzer.h"
#include "tensorflow/notation.h"

namespace wootz::tensorflow {

// Damages GraphDefs, mostly in ways that leave them readable.
class Mutator : public test::Fuzzer {
 public:
  // Ops, attributes and whole nodes are borrowed from `donors`, serialised graphs that must outlive this.
  explicit Mutator(const std::vector<std::string>& donors);

  // A serialised graph with a few changes, at any depth of its clusters, loops and branches.
  std::string damaged(const std::string& bytes);

 private:
  int64_t number() override;
  std::string mutated_leaf(std::string bytes) override;

  NodeDef& any_node(GraphDef& graph) { return graph.nodes[below(graph.nodes.size())]; }
  Endpoint source_for(const GraphDef& graph, const NodeDef& node);
  DataType any_type();
  Attribute other_tensor(const NodeDef& node);
  Attribute other_value(const std::string& name, const Attribute& value);

  void change(GraphDef& graph);
  bool change_function(GraphDef& graph);
  void change_attribute(NodeDef& node);
  void change_constant(GraphDef& graph);
  void change_edge(GraphDef& graph);
  void change_op(NodeDef& node);
  void remove_node(GraphDef& graph);
  void rename_node(GraphDef& graph);
  void graft_node(GraphDef& graph);
  void change_bytes(std::string& bytes);

  std::vector<GraphDef> donors_;
  std::vector<std::string> ops_, words_;
  std::map<std::string_view, std::vector<std::string_view>> ops_by_signature_;
  std::map<std::string_view, std::string_view> signatures_;
  notation::Strings strings_;
};

// A function that gives its one float argument back, through `depth` branches, each within the one before.
std::string nested_branches(int depth);

}  // namespace wootz::tensorflow

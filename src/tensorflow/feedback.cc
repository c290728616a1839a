#include "tensorflow/feedback.h"

#include <map>
#include <set>

#include "tensorflow/cluster_op.h"
#include "tensorflow/variables.h"

namespace wootz::tensorflow {
namespace {

// Who takes each value of a graph.
class Flow {
 public:
  explicit Flow(const GraphDef& graph) : topology_(graph), variables_(topology_) {
    for (int id = 0; id < topology_.size(); ++id) {
      for (const Port input : topology_.inputs(id)) {
        takers_[input].push_back(id);
        if (topology_.node(id).op != kClusterOp) seen_by_tensorflow_.insert(variable_read_by(input.node));
      }
    }
  }

  // The variable that an output is assigned to, if it is that variable's only write. Else -1.
  int variable_set_by(Port output) const {
    const auto found = takers_.find(output);
    if (found == takers_.end()) return -1;
    for (const int taker : found->second) {
      const int number = variables_.accessed_by(taker);
      if (number >= 0 && access_of(topology_.node(taker)) == Access::kAssign &&
          variables_[number].writes == 1)
        return number;
    }
    return -1;
  }

  // For each variable that a cluster reads, the input that it gets it by.
  std::map<int, int64_t> inputs_by_variable(int cluster) const {
    std::map<int, int64_t> inputs;
    for (int64_t i = 0; i < std::ssize(topology_.inputs(cluster)); ++i) {
      if (const int number = variable_read_by(topology_.inputs(cluster)[i].node); number >= 0)
        inputs.emplace(number, i);
    }
    return inputs;
  }

  bool reaches_only_clusters(Port output, int variable) const {
    return takers_.at(output).size() == 1 && !variables_[variable].escapes &&
           !variables_[variable].is_gathered && !seen_by_tensorflow_.contains(variable);
  }

 private:
  int variable_read_by(int node) const {
    return access_of(topology_.node(node)) == Access::kRead ? variables_.accessed_by(node) : -1;
  }

  const Topology topology_;
  const Variables variables_;
  std::map<Port, std::vector<int>> takers_;
  std::set<int> seen_by_tensorflow_;  // The variables that are read for another op than a cluster.
};

}  // namespace

void mark_feedback(GraphDef& graph, bool may_defer) {
  const Flow flow(graph);
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    NodeDef& node = graph.nodes[id];
    if (node.op != kClusterOp) continue;
    const std::map<int, int64_t> inputs = flow.inputs_by_variable(id);
    const auto outputs = std::ssize(node.at("Tout").types());
    Dims feedback, deferrable;
    for (int output = 0; output < outputs; ++output) {
      const auto found = inputs.find(flow.variable_set_by({id, output}));
      feedback.push_back(found != inputs.end() ? found->second : ClusterFunction::kNoInput);
      if (may_defer && found != inputs.end() && flow.reaches_only_clusters({id, output}, found->first))
        deferrable.push_back(output);
    }
    node.attributes.emplace("feedback", Attribute::of_integers(feedback));
    node.attributes.emplace("deferrable", Attribute::of_integers(deferrable));
  }
}

}  // namespace wootz::tensorflow

#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorflow/graph_def.h"
#include "tensorflow/survey.h"

// Ops that work on a variable in place cannot join a cluster, but many have another spelling that can.
// TensorFlow would run that more slowly, so it is kept only where the engine takes it.
namespace wootz::tensorflow {

struct Respelling {
  // What stands for each of some nodes, by name. It keeps the names that other nodes refer to.
  std::map<std::string, std::vector<NodeDef>> replacements;

  // The new node that the engine must take, if the spelling is only better so.
  std::string witness;
};

// ResourceApplyAdam and its kin, as reads, arithmetic and assignments.
std::vector<Respelling> spell_out_updates(const GraphDef& graph);

// Gathers and scatters, made dense or sparse as the other uses of their variable are.
std::vector<Respelling> respell_table_rows(const GraphDef& graph, const Demands& demands);

std::vector<Respelling> find_respellings(const GraphDef& graph, const Demands& demands);

GraphDef respell(const GraphDef& graph, const std::vector<Respelling>& respellings);

// Given what the respelled graph was cut into, drops those that TensorFlow would run. Returns whether there
// were any.
bool drop_unclaimed(std::vector<Respelling>& respellings, const GraphDef& result);

}  // namespace wootz::tensorflow

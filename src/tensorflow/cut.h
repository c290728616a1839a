#pragma once

#include <vector>

#include "tensorflow/clustering.h"

namespace wootz::tensorflow {

// The graph's nodes, with a cluster op in place of each cluster. Around that op, each of its variables is
// read at most once and written at most once. Whatever waited for a claimed node still does.
std::vector<NodeDef> cut(const Survey& survey, const std::vector<Verdict>& verdicts,
                         const std::vector<Cluster>& clusters);

}  // namespace wootz::tensorflow

#pragma once

#include <vector>

#include "tensorflow/claim.h"

namespace wootz::tensorflow {

// Claimed nodes that run as one op, in an order in which they can run.
using Cluster = std::vector<int>;

bool is_convolution(const NodeDef& node);

// Groups the claimed nodes so that no path leaves a cluster and comes back to it, and no cluster needs a
// later one. Withdraws the claims on those whose cluster would be too small to pay.
std::vector<Cluster> form_clusters(const Survey& survey, std::vector<Verdict>& verdicts);

}  // namespace wootz::tensorflow

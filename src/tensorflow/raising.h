#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorflow/survey.h"

// Turns lowered loops and branches back into single nodes, which hold their insides as pure functions.
namespace wootz::tensorflow {

inline constexpr int kMaxNesting = 4;

// A loop whose condition has a larger constant is not raised: compiling takes time and memory for each step.
inline constexpr int64_t kMaxConstantSteps = 1 << 20;

// Why a loop or a branch is not raised, by the name that its node has or would have.
using Refusals = std::map<std::string, std::string>;

// The graph's nodes, with a kLoopOp or kBranchOp for each loop and branch that is not in `refusals`, and
// whose form allows it. Adds the others. TensorFlow cannot run those ops: each must be claimed, or refused
// and raised no more.
std::vector<NodeDef> raise(std::vector<NodeDef> nodes, const Demands& demands, Refusals& refusals);

// Whether a refusal is of a branch, and not of a loop.
bool is_branch_name(std::string_view name);

}  // namespace wootz::tensorflow

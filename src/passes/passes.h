#pragma once

#include <vector>

#include "base/function_ref.h"
#include "ir/backend.h"

// Each pass makes a new graph with the same inputs and outputs.
namespace wootz::passes {

// Past these, `specialize` throws kOutOfMemory: the steps of a loop, and the size of a graph in which a loop
// whose steps are not alike is written out.
inline constexpr int64_t kMaxSteps = 1 << 24;
inline constexpr int kMaxUnrolledNodes = 1 << 21;

// The memory that a pass may spend on a stack, to move work out of a loop.
inline constexpr int64_t kMaxExtraStackBytes = 32 << 20;

// Marks the inputs of a generic graph whose values, and not only whose shapes, decide shapes or the course of
// a loop or a branch; and those that the marked `outputs` follow from.
std::vector<bool> find_static_inputs(const ir::Graph& graph, const std::vector<bool>& outputs = {});

// Marks the outputs of a generic graph that follow from shapes, constants and the marked inputs. Those must
// include the ones that `find_static_inputs` marks.
std::vector<bool> find_static_outputs(const ir::Graph& graph, const std::vector<bool>& inputs);

// The fixed graph for these inputs. The values of the static ones become constants.
ir::Graph specialize(const ir::Graph& graph, ir::Operands inputs);

// Drops what no output needs, and orders the rest so that a value is used soon after it is made.
ir::Graph prune(const ir::Graph& graph);

// As `prune`, but a graph that would stay the same is not copied. Copies are most of a large graph's
// compiling.
ir::Graph pruned(ir::Graph graph);

// Computes small results of constants now.
ir::Graph fold(const ir::Graph& graph);

// Replaces ops with cheaper ones.
ir::Graph simplify(const ir::Graph& graph);

// Computes equal nodes once.
ir::Graph share(const ir::Graph& graph);

// Does what is done to each slice of a tensor once, to the whole.
ir::Graph reroll(const ir::Graph& graph);

// Drops the states, stacks and operands of scans that no output needs.
ir::Graph trim(const ir::Graph& graph);

// Ends a recurrent layer after the last step whose output is read, if nothing reads its last states.
ir::Graph cut_steps(const ir::Graph& graph);

// Moves before a scan what no step changes, and the products that wait for no state.
ir::Graph hoist(const ir::Graph& graph);

// Moves after a scan the sums over its steps, and the products that no state waits for.
ir::Graph sink(const ir::Graph& graph);

// Cuts a scan whose rows never meet into blocks of rows, for so many threads.
ir::Graph split_rows(const ir::Graph& graph, int threads);

// Puts what lies between the products around a softmax in kAttention nodes, with those products.
ir::Graph fuse_attention(const ir::Graph& graph);

// Puts every element-wise node, and the broadcasts and slices that feed it, in a kFused node.
ir::Graph fuse(const ir::Graph& graph);

// Moves each scatter of a few rows over a large table into the chain that alone reads it. For the CPU only.
ir::Graph attach_scatters(const ir::Graph& graph);

// Keeps the order of a pruned graph, but runs a node as soon as it can if that takes no more memory. So a
// weight's gradient and its update read their operands from the cache, and let go of them early.
ir::Graph schedule(const ir::Graph& graph);

// Runs all those on a fixed graph and its regions, and shows `observe` the result of each. With no `threads`,
// as on a GPU, loops keep all their rows together, and scatters stay out of chains.
ir::Graph optimize(ir::Graph graph, FunctionRef<void(const char* pass, const ir::Graph&)> observe,
                   int threads = 1);

// Gives each value a place. Values whose lives do not overlap share the arena's bytes, and a chain writes
// over an operand that it is the last to read.
ir::MemoryPlan plan_memory(const ir::Graph& graph);

}  // namespace wootz::passes

#pragma once

#include <map>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "ir/precision.h"
#include "ir/term.h"

// Generic graphs that show, in float32, what float16 would do to another. Each reaches into loops and
// branches.
namespace wootz::nn {

// The nearest float16 to each element, as a float32.
ir::Term rounded_to_half(ir::Term x);

// The same graph, with each constant as `replace` gives it.
ir::Graph with_constants(const ir::Graph& graph, FunctionRef<Tensor(const Tensor&)> replace);

// The same graph, but each float that a node of a half layer takes or gives is rounded to float16. The inputs
// that are marked `is_rounded` need not be.
ir::Graph with_rounding(const ir::Graph& graph, const ir::Precision& precision,
                        const std::vector<bool>& is_rounded = {});

// A graph with the same inputs. It gives a vector with an entry for each of the numbered `layers`: the
// largest finite magnitude that it takes or gives, but for constants and the inputs that are marked
// `is_weight`.
ir::Graph peaks_of(const ir::Graph& graph, const std::map<std::string, int>& layers,
                   const std::vector<bool>& is_weight);

}  // namespace wootz::nn

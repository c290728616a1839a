#pragma once

#include "ir/ops/attention.h"

// The products in the body of a kAttention node, as a back end needs them.
namespace wootz::ir {

struct AttentionProducts {
  // An operand of a product, once transposed.
  struct Factor {
    int operand;
    Stack stack;
  };

  // scores = left [rows, depth] by right [depth, columns]
  struct Source {
    int node;
    Factor left, right;
  };

  // result [rows, depth] = scores by factor [columns, depth], or
  // result [columns, depth] = the transposed scores by factor [rows, depth], if it `sums_rows`.
  struct Sink {
    int scores;
    bool sums_rows;
    Factor factor;
    int result;
    Stack placement;
  };

  std::vector<Source> sources;
  std::vector<Sink> sinks;  // One for each result.

  static AttentionProducts of(const Graph& body);
};

}  // namespace wootz::ir

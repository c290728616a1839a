#pragma once

#include <optional>

#include "ir/op.h"

namespace wootz::ir {

// A chain of element-wise work that runs as one pass. Its region, "body", is its plain spelling: kElementwise
// and kAlias nodes with one count of elements, and kWindow nodes on inputs. Some results may be sums, whose
// rhythms agree. It may start with a head: one product of two inputs. On the CPU it may also hold kScatterAdd
// nodes on inputs, all with the same ids.
extern const Op kFused;

// The operand that the input node `input` of a body stands for.
int operand_of(const Graph& body, int input);

bool can_be_head(const Node& node);
std::optional<Value> find_head(const Graph& body);

// Whether a result of a kFused node may lie where an operand does: each element of the operand is read for
// the last time before the result's element in its place is made.
bool may_overwrite(const Node& node, int operand, int result);

// What a pass over the elements, in order, must keep in step with to make a sum.
struct Rhythm {
  static constexpr int64_t kLongestPeriod = 2048;

  int64_t period;
  int64_t section;  // The elements whose periods add up; 0 if each period is summed by itself.

  bool agrees_with(const Rhythm& other) const {
    return period == other.period && (section == other.section || section == 0 || other.section == 0);
  }
};

Rhythm rhythm_of_sum(const Shape& outer_length_inner);
bool is_fusible_sum(const Graph& graph, const Node& node);

}  // namespace wootz::ir

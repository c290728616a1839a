#pragma once

#include <vector>

#include "ir/builder.h"

// Loops and branches. Their regions take all the operands of their node, but for a branch's predicate.
namespace wootz::ir {

// (states..., invariants...; "condition", "body") -> the last states. The condition gives a bool, and the
// body gives the next states. The condition must follow from constants and shapes; the states may be lists.
//
// Only a generic graph has it. `specialize` makes it a kScanLoop, or else writes its steps out.
extern const Op kLoop;

// (operands..., PREDICATE; "then", "else"). The predicate must follow from constants, shapes and the counters
// of loops. It is a primitive only where it changes from step to step, and both regions give the same shapes.
extern const Op kBranch;

// The primitive loop, whose steps are counted, and alike in shape. Its attributes are a `Scan`.
//
// The body gives the next value of each state, and then anything else. The node gives the last value of each
// state, and then the stack of each other output.
extern const Op kScanLoop;

struct Scan {
  enum class Role {
    kState,      // The operand is its first value.
    kSequence,   // The operand is a stack, with a value for each step.
    kInvariant,  // The operand is its value.
  };

  static Scan of(const Attributes& attributes);
  Attributes attributes() const;

  // The numbers of the operands that are states.
  std::vector<int> states() const;

  // Where a step finds its values in the sequences, and leaves them in the stacks.
  int64_t position(int64_t step) const { return reverse ? steps - 1 - step : step; }

  int64_t blocks() const { return divide_up(rows, block_rows); }
  bool is_short(int64_t block) const { return (block + 1) * block_rows > rows; }

  int64_t steps = 0;
  bool reverse = false;
  std::vector<Role> roles;
  Region body;

  // The states, the outputs and the operands that are not `shared` consist of `rows` rows that never meet.
  // The body takes a block of them through the steps, and `short_body` takes what is left over, if anything
  // is.
  int64_t rows = 1, block_rows = 1;
  std::vector<bool> shared = {};  // Empty if none is.
  Region short_body = nullptr;
};

// Throws unless it has one element.
bool is_true(const Tensor& predicate);

// The `lower` of the ops that `specialize` spells itself, since they deal in more than tensors.
Values lowered_by_specialize(Builder& builder, const Call& call);

}  // namespace wootz::ir

#pragma once

#include <limits>

#include "cpu/kernel.h"
#include "ir/ops/indexing.h"

namespace wootz::cpu {

// An operand of ids, which must lie in [lowest, limit).
class CheckedIds {
 public:
  CheckedIds(const Site& site, int operand, const char* name, int64_t lowest, int64_t limit)
      : routines_(site.routines),
        operand_(operand),
        name_(name),
        shape_(site.shape(operand)),
        count_(shape_.count()),
        wide_(site.dtype(operand) == DType::kInt64),
        lowest_(lowest),
        limit_(limit) {}

  // Those of a kScatterAdd node, which drops the negative ones.
  static CheckedIds of_segments(const Site& site) {
    return {site, 1, "segment_ids", std::numeric_limits<int64_t>::min(), site.result_shape()[0]};
  }

  // The same, where they are another operand of the call.
  CheckedIds at(int operand) const {
    CheckedIds moved = *this;
    moved.operand_ = operand;
    return moved;
  }

  // Throws for the first bad one.
  Ids read(const Invocation& call) const {
    const Ids ids{call.operand(operand_), wide_};
    const int64_t bad = routines_.find_bad_id(ids, count_, lowest_, limit_);
    if (bad < count_) ir::reject_id(name_, shape_, bad, ids[bad], limit_);
    return ids;
  }

 private:
  const Routines& routines_;
  int operand_;
  const char* name_;
  Shape shape_;
  int64_t count_;
  bool wide_;
  int64_t lowest_, limit_;
};

}  // namespace wootz::cpu

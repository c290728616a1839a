#pragma once

#include "cpu/kernel.h"

namespace wootz::cpu {

// A float result that several parts of the work each have a term of. The first part writes to the result
// itself and the others to scratch; they are added in order, so the sum does not depend on the threads.
class PartialSums {
 public:
  PartialSums() = default;
  PartialSums(const Site& site, int64_t parts, Layout& scratch, int result = 0)
      : routines_(&site.routines),
        result_(result),
        count_(site.result_shape(result).count()),
        others_(std::max<int64_t>(parts - 1, 0)),
        offset_(scratch.add_floats(others_ * count_)),
        split_(Split::for_threads(count_, 0.5 * static_cast<double>(parts), site.threads, kAlignment)) {}

  float* term(const Invocation& call, int64_t part) const {
    return part == 0 ? call.result<float>(result_) : call.scratch_at(offset_) + (part - 1) * count_;
  }

  void add_up(const Invocation& call) const {
    if (others_ == 0) return;
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      // A stride of zero adds every term to the same row.
      routines_->move_rows({term(call, 1) + first, count_}, {}, {term(call, 0) + first, 0}, others_, count,
                           true);
    });
  }

 private:
  const Routines* routines_ = nullptr;
  int result_ = 0;
  int64_t count_ = 0, others_ = 0, offset_ = 0;
  Split split_;
};

}  // namespace wootz::cpu

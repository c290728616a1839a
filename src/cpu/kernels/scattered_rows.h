#pragma once

#include "cpu/kernels/checked_ids.h"

namespace wootz::cpu {

// Makes any tile of a kScatterAdd node's result by itself, with the same order of sums as the whole has.
// For that, the ids are first linked into a list for each bucket of neighbouring rows.
class ScatteredRows {
 public:
  // `ids_operand` is the place of the ids in an Invocation. The lists are added to `scratch`.
  ScatteredRows(const Site& site, int ids_operand, int64_t tile, Layout& scratch);

  // Once for a run. Throws for a bad id.
  void link(const Invocation& call) const;

  // Elements [first, first + count) of the sums of `values`.
  void make_tile(const Invocation& call, const float* values, int64_t first, int64_t count,
                 float* tile) const;

 private:
  static constexpr int64_t kEnd = -1;

  // A row of values, by where it goes in the result.
  struct Link {
    int64_t start, next;
  };

  const Routines& routines_;
  CheckedIds ids_;
  int64_t rows_, width_;
  int bucket_bits_;  // A bucket has the rows that start within so many bits of elements.
  int64_t buckets_, heads_, links_;
};

}  // namespace wootz::cpu

#pragma once

#include "cpu/routines.h"

namespace wootz::cpu {

// Finds the rows of a matrix that repeat earlier ones, so that a product need only take the distinct ones.
// Embedded sequences are full of them: padding, frequent tokens, and the states that padding leads to.
class RepeatedRows {
 public:
  // Moves the distinct rows to the front, if they are few enough to pay. `places` has room for `count`.
  RepeatedRows(const Routines& routines, Rows<float> rows, int64_t count, int64_t width, int64_t* places);

  // Leaves all the rows as they are.
  RepeatedRows(const Routines& routines, int64_t count)
      : routines_(routines), count_(count), distinct_(count) {}

  int64_t distinct() const { return distinct_; }

  // In place: from a row for each distinct one, to a row for each of the original.
  void spread(Rows<float> rows, int64_t width) const;

  // Its transpose: the sums of the rows of equal originals. They are in `spare`, or are `rows` itself.
  const float* sum(const float* rows, float* spare, int64_t stride, int64_t width) const;

 private:
  void compact(Rows<const float> source, Rows<float> target, int64_t width, bool adds) const;

  const Routines& routines_;
  int64_t count_;
  int64_t distinct_;
  int64_t* places_ = nullptr;  // For each row, its number among the distinct ones.
};

}  // namespace wootz::cpu

#pragma once

#include "cpu/kernel.h"

namespace wootz::cpu {

// One pass from [outer, length, inner] to [outer, chunks, inner], cut into cells of a chunk by a strip.
class ReductionPass {
 public:
  struct Cell {
    int64_t source, length, columns, target;
  };

  ReductionPass(const Shape& shape, int64_t chunk, int threads);

  int64_t chunks() const { return chunks_; }
  int64_t stride() const { return stride_; }
  void run(const Team& team, FunctionRef<void(const Cell&)> work) const;

 private:
  int64_t length_, inner_, chunk_, chunks_, stride_;
  int64_t line_distance_ = 1, strip_ = 256, strips_ = 0;
  Split split_;
};

// Reduces the middle axis of [outer, length, inner]. A long axis is reduced as a tree of short ones. That
// bounds the rounding error, gives the threads work whatever the shape, and fixes the order whatever their
// number.
class Reduction {
 public:
  Reduction(const Site& site, ir::Function function, DType dtype, Shape shape, Layout& scratch);

  void run(const Invocation& call, const std::byte* source, std::byte* result) const;

 private:
  ReduceRoutine routine_;
  int64_t size_;
  std::vector<ReductionPass> passes_;
  Dims partials_;
};

}  // namespace wootz::cpu

#pragma once

#include <memory>
#include <vector>

#include "ir/backend.h"
#include "runtime/buffer_pool.h"

namespace wootz::runtime {

// A fixed graph after all the passes. `threads` is as for passes::optimize.
ir::Graph optimized(ir::Graph graph, int threads);

// One graph, with fixed shapes, compiled for a back end that works in the host's memory. Several threads may
// run it at once.
class Program {
 public:
  // `graph` is fixed. `weights` is as for Backend::compile.
  Program(ir::Graph graph, const ir::Backend& backend, const std::vector<bool>& weights);

  // The inputs must have the graph's types. An output may share the buffer of an input or another output.
  std::vector<Tensor> run(ir::Operands inputs, Store& store, BufferPool& pool) const;

  int kernel_count() const { return executable_->kernel_count(); }

 private:
  ir::Graph graph_;
  ir::MemoryPlan plan_;
  std::unique_ptr<ir::Executable> executable_;
  int64_t result_bytes_ = 0;
};

}  // namespace wootz::runtime

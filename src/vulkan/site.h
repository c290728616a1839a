#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "vulkan/launch.h"

namespace wootz::vulkan {

class Planner;

// A node of a fixed graph, and the means to put its work on the device. A kernel is a function of a Site. Its
// launches run in order, and not at all if all the node's results are empty.
class Site {
 public:
  Site(Planner& planner, const ir::Graph& graph, const ir::Node& node, std::vector<Extent> operands,
       std::vector<Extent> results, std::vector<bool> wanted);

  const ir::Graph& graph() const { return graph_; }
  const ir::Node& node() const { return node_; }
  const ir::Attributes& attributes() const { return node_.attributes; }
  const Limits& limits() const;

  const Shape& shape(int operand) const { return graph_.shape(node_.operands[operand]); }
  DType dtype(int operand) const { return graph_.dtype(node_.operands[operand]); }
  const Shape& result_shape(int result = 0) const { return node_.results[result].shape.value(); }

  // In a loop these may be aligned only as their elements are: see `has_quads`.
  Extent operand(int index) const { return operands_[index]; }
  Extent result(int index = 0) const { return results_[index]; }
  const std::vector<Extent>& operands() const { return operands_; }
  const std::vector<Extent>& results() const { return results_; }

  // Whether anything reads a result.
  bool wants(int result) const { return wanted_[result]; }

  // For a product, in place of result(): as a launch's parameter, it has the chain that follows run in that
  // launch. A product that has partial results leaves it aside, and ends in result().
  Output output() const { return {results_[0], epilogue_}; }
  void offer_epilogue(const Chain* chain) { epilogue_ = chain; }

  // Memory for this node alone, aligned for quads.
  Extent scratch(int64_t bytes) const;
  Extent scratch_floats(int64_t count) const { return scratch(count * size_of(DType::kFloat32)); }

  // The scratch that `work` takes is free again after it.
  void with_own_scratch(FunctionRef<void()> work) const;

  Extent constant(std::span<const std::byte> content) const;

  void launch(const Launch& launch) const;
  void run(const Chain& chain) const;

  // Chains that kernels often need. They share dispatches with others.
  void copy(const View& source, const View& target, int64_t count) const;
  void fill_zeros(Extent target) const;
  void reduce(ir::Function function, const View& source, const Shape& outer_length_inner,
              Extent target) const;
  void add_up(Extent terms, const Shape& outer_length_inner, Extent target) const {
    reduce(ir::Function::kAdd, {terms}, outer_length_inner, target);
  }

  // Runs a region of the node, op by op, with each value in scratch memory.
  void run_plainly(const ir::Graph& region, const std::vector<Extent>& inputs,
                   const std::vector<Extent>& outputs) const;

  Planner& planner() const { return planner_; }

 private:
  Planner& planner_;
  const ir::Graph& graph_;
  const ir::Node& node_;
  std::vector<Extent> operands_, results_;
  std::vector<bool> wanted_;
  const Chain* epilogue_ = nullptr;
};

// Whether rows that start in `memory`, so many words apart, can be read and written four words at a time.
inline bool has_quads(Extent memory, int64_t row_stride = 0) {
  return memory.offset % kQuadBytes == 0 && row_stride % 4 == 0;
}

}  // namespace wootz::vulkan

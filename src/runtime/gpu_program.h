#pragma once

#include "runtime/buffer_pool.h"
#include "runtime/residency.h"
#include "vulkan/executable.h"

namespace wootz::runtime {

// What one computation has on the GPU from call to call, whatever the shapes. Residency's turn guards it.
struct Holdings {
  Holdings(std::vector<bool> weight_inputs, std::vector<bool> deferrable_outputs, bool defers = false)
      : is_weight(std::move(weight_inputs)),
        is_deferrable(std::move(deferrable_outputs)),
        always_defers(defers),
        addresses(is_weight.size()),
        weights(is_weight.size()) {}

  const std::vector<bool> is_weight, is_deferrable;
  const bool always_defers;
  std::vector<const std::byte*> addresses;         // Of the inputs, at the last call.
  std::vector<std::shared_ptr<Resident>> weights;  // Those that came twice running.
  std::weak_ptr<Lodging> results;                  // Of the last call.
  double seconds = 0;                              // Likewise.
  report::Tally* tally = nullptr;                  // For the traffic of a later flush.
};

// One graph, with fixed shapes, compiled for the GPU. Several threads may run it; they take turns.
class GpuProgram {
 public:
  // When a run's results go to the host.
  enum class Delivery {
    kAtOnce,
    kDeferred,   // State may wait, if Residency allows it.
    kRehearsal,  // As if state had come back and could wait; what would have waited is void.
  };

  // `graph` is fixed. Throws kUnsupported, with the reason, if there is no GPU or it cannot run the graph.
  GpuProgram(ir::Graph graph, const ir::Precision& precision);

  // The outputs, or nothing if a kernel met bad data. Throws what vulkan::Executable does.
  std::optional<std::vector<Tensor>> run(ir::Operands inputs, Holdings& holdings, BufferPool& pool,
                                         Delivery delivery, vulkan::Traffic& traffic);

  // As for vulkan::Executable.
  bool prepare(double seconds) { return executable_.prepare(seconds); }
  const vulkan::Executable& executable() const { return executable_; }

  bool has_halves() const { return !executable_.plan().half_layers.empty(); }

  // The fixed rule: whether there is enough work to pay for the dispatches and the copies.
  bool is_worthwhile(const Holdings& holdings) const;

 private:
  class Run;

  ir::Graph graph_;
  ir::MemoryPlan memory_;
  vulkan::Executable executable_;
  std::vector<int64_t> output_of_;    // For each result; -1 if it is several outputs.
  std::vector<bool> passes_through_;  // For each input: whether it is an output as well.
};

}  // namespace wootz::runtime

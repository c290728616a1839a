#pragma once

#include <set>

#include "runtime/gpu_program.h"
#include "runtime/size_class.h"

namespace wootz::runtime {

// The GPU's side of a Computation. It checks what is new against the CPU, and turns every failure of the GPU
// into a reason to use the CPU.
class GpuRunner {
 public:
  // A program, or why there is none.
  struct Version {
    std::unique_ptr<GpuProgram> program;
    std::string refusal;
    bool is_checked = false, is_counted = false;
  };

  // What it keeps for one set of shapes. Each is made when it is first needed.
  struct Slot {
    Version with_halves, in_float32;
  };

  // The computation, as far as one call needs it.
  struct Call {
    ir::Operands inputs;
    const ir::Graph& graph;
    const std::vector<bool>& static_inputs;
    FunctionRef<std::vector<Tensor>(ir::Operands)> on_cpu;
    bool by_rule;  // Run only a program that is worthwhile.
    bool warns;    // Of a program that the GPU cannot run: the caller asked for the GPU, and has no report.
  };

  GpuRunner(std::string name, int64_t ops, Holdings holdings, ir::Precision precision)
      : name_(std::move(name)), ops_(ops), holdings_(std::move(holdings)), precision_(std::move(precision)) {}

  // The outputs; or nothing, and `choice` then says why not. Several threads may call it; they take turns.
  std::optional<std::vector<Tensor>> run(Slot& slot, const Call& call, BufferPool& pool,
                                         report::Choice& choice);

  void drop_halves();

  const report::Tally* tally() const { return tally_; }

 private:
  std::optional<std::vector<Tensor>> run(Version& version, const ir::Precision& precision, const Call& call,
                                         BufferPool& pool, report::Choice& choice);
  std::optional<std::vector<Tensor>> attempt(Version& version, const Call& call, BufferPool& pool,
                                             report::Choice& choice);
  bool is_new(const Version& version, SizeClass size) const;
  void refuse_for_memory(Version& version, const Error& error);

  const std::string name_;
  const int64_t ops_;
  std::atomic<report::Tally*> tally_ = nullptr;  // From the first call that succeeds.

  std::mutex mutex_;  // Guards what follows, and the slots.
  Holdings holdings_;
  ir::Precision precision_;
  bool has_warned_of_overflow_ = false;
  std::set<SizeClass> checked_sizes_;
  std::set<VkPipeline> checked_pipelines_;
  std::string mismatch_;
};

}  // namespace wootz::runtime

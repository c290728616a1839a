#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/placement.h"
#include "runtime/program.h"
#include "runtime/report.h"

namespace wootz::runtime {

class Chooser;
class GpuRunner;

// A generic graph that can be called: the runtime's front door. It compiles a program for each set of input
// shapes that it meets, for the device that is to run it, and keeps the latest. Several threads may call it
// at once.
class Computation {
 public:
  static constexpr size_t kMaxPrograms = 128;

  // `name` is for the report. `weights` marks the inputs that tend to come again unchanged, and whose buffers
  // nobody writes to while we hold them; it may be empty.
  Computation(std::string name, ir::Graph graph, std::vector<bool> weights = {}, Placement placement = {});
  ~Computation();

  // Throws wootz::Error. Outputs are aligned to kAlignment, unless they share an input's buffer. Nobody may
  // write to them.
  std::vector<Tensor> operator()(ir::Operands inputs);

  const ir::Graph& graph() const { return *graph_; }

  // From now on, every layer computes in float32.
  void drop_halves();

  // Null until a call has run on the GPU.
  const report::Tally* gpu_tally() const;

  // Of the latest call.
  bool was_on_gpu() const { return was_on_gpu_; }

 private:
  // The programs for one set of shapes.
  struct Compiled;

  std::vector<int64_t> signature_of(ir::Operands inputs) const;
  std::shared_ptr<Compiled> compiled_for(ir::Operands inputs);
  std::optional<std::string> why_not_gpu() const;
  std::shared_ptr<const Program> compile_for_cpu(ir::Operands inputs) const;
  std::optional<std::vector<Tensor>> run_on_gpu(Compiled& compiled, ir::Operands inputs, bool by_rule,
                                                report::Choice& choice);
  std::vector<Tensor> run_on_cpu(Compiled& compiled, ir::Operands inputs, const report::Choice& choice,
                                 bool is_timed);

  const std::string name_;
  const std::shared_ptr<const ir::Graph> graph_;  // A trial may outlive this.
  const std::vector<bool> static_inputs_;
  const settings::Device device_;
  const bool is_placed_;  // By the caller, not by WOOTZ_DEVICE.
  const bool is_native_;
  std::vector<bool> weights_;
  Store store_;
  const std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
  std::unique_ptr<Chooser> chooser_;
  std::unique_ptr<GpuRunner> gpu_;
  std::atomic<bool> was_on_gpu_ = false;

  std::mutex mutex_;                               // Guards what follows.
  std::list<std::shared_ptr<Compiled>> programs_;  // The last used first.
  report::Tally* cpu_tally_ = nullptr;             // From the first compilation for the CPU on.
};

}  // namespace wootz::runtime

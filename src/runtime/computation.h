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

// A generic graph that can be called: the runtime's front door. It compiles a Program for each set of input
// shapes that it meets, and keeps the latest. Several threads may call it at once.
class Computation {
 public:
  static constexpr size_t kMaxPrograms = 128;

  // `name` is for the report. `weights` marks the inputs that tend to come again unchanged, and whose buffers
  // nobody writes to while we hold them; it may be empty.
  Computation(std::string name, ir::Graph graph, std::vector<bool> weights = {}, Placement placement = {});

  // Throws wootz::Error. Outputs are aligned to kAlignment, unless they share an input's buffer.
  std::vector<Tensor> operator()(ir::Operands inputs);

  const ir::Graph& graph() const { return graph_; }

 private:
  struct Compiled {
    std::vector<int64_t> signature;
    std::shared_ptr<const Program> program;
  };

  std::vector<int64_t> signature_of(ir::Operands inputs) const;
  std::shared_ptr<const Program> program_for(ir::Operands inputs);

  const std::string name_;
  const ir::Graph graph_;
  const std::vector<bool> static_inputs_;
  std::vector<bool> weights_;
  Store store_;
  const std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();

  std::mutex mutex_;                // Guards what follows.
  std::list<Compiled> programs_;    // The last used first.
  report::Tally* tally_ = nullptr;  // From the first compilation on.
};

}  // namespace wootz::runtime

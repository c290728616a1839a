#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "ir/op.h"
#include "ir/precision.h"

namespace wootz::runtime {

// An attempt to time one call on the GPU. It has a thread of its own, so that the calls go on while the
// driver starts and compiles. It changes no state, since a call is a pure function.
class Trial {
 public:
  struct Subject {
    std::shared_ptr<const ir::Graph> graph;
    std::vector<Tensor> inputs;
    std::vector<bool> weights, deferrable;
    ir::Precision precision;
    double cpu_seconds = 0;
    std::string known_driver;    // If this is the driver, there is no need to time anything.
    double allowed_seconds = 0;  // It then stops compiling. The next trial need not repeat what is done.
  };

  // With none of the first three, it should be tried again.
  struct Outcome {
    std::optional<double> gpu_seconds;  // Copies included.
    std::string refusal;
    bool is_known_driver = false;
    std::string driver;
    double spent_seconds = 0;
    double needed_seconds = 0;  // If it is known, what the next trial should be allowed.
  };

  explicit Trial(Subject subject);

  // Null while it runs.
  const Outcome* outcome() const { return shared_->is_done ? &shared_->outcome : nullptr; }

  // Of those that are running.
  static int count();

  // Returns when no trial is running, or after a time limit.
  static void wait_for_all();

 private:
  struct Shared {
    std::atomic<bool> is_done = false;
    Outcome outcome;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace wootz::runtime

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/profile.h"
#include "ir/backend.h"

namespace wootz::cpu {

// The kernels of a planned graph, which run one after another. The graph is a program's, or a region.
class Schedule {
 public:
  struct Settings {
    const Routines& routines;
    int threads;
    std::vector<bool> steady;  // The inputs that tend to be the same at the next run.
    bool repeats = false;      // It is the body of a loop, where they always are.
  };

  // What one run works on.
  struct Frame {
    void* const* inputs;
    void* const* results;
    std::byte* memory;  // Of `bytes()`.
    const Team& team;
  };

  // Gives what the kernel with this number has made from steady inputs, or null. `make` makes it.
  using Keeper = FunctionRef<const std::byte*(size_t number, FunctionRef<void(std::byte*)> make)>;

  Schedule(const ir::Graph& graph, const ir::MemoryPlan& plan, const Settings& settings);

  int64_t bytes() const { return memory_.bytes(); }
  int kernel_count() const { return static_cast<int>(steps_.size()); }

  // What kernels make from steady inputs alone. Here the operands are the graph's inputs.
  const std::vector<Kernel::Preparation>& preparations() const { return preparations_; }
  void prepare(size_t number, const Frame& frame, std::byte* target) const;

  void run(const Frame& frame, Keeper keeper) const;

  // Where a value lies in a run.
  void* address(const Frame& frame, ir::Place place) const {
    switch (place.kind) {
      case ir::Place::Kind::kInput: return frame.inputs[place.where];
      case ir::Place::Kind::kResult: return frame.results[place.where];
      case ir::Place::Kind::kConstant: return constants_[place.where].get();
      case ir::Place::Kind::kArena: break;
    }
    return frame.memory + place.where;
  }

 private:
  struct Step {
    std::vector<ir::Place> places;  // The operands', then the results'.
    size_t operand_count;
    std::string label;
    std::unique_ptr<Kernel> kernel = nullptr;
    profile::Timer* timer = nullptr;
    int preparation = -1;           // Its number, if it is made from steady inputs alone.
    std::vector<Range> reach = {};  // The bytes of a frame's memory that it may touch. Only ASan needs them.
  };

  void find_preparation(const Site& site, const std::vector<bool>& steady, Step& step);
  Invocation invocation_of(const Step& step, const Frame& frame) const;

  std::vector<Buffer> constants_;  // By node.
  std::vector<Step> steps_;
  std::vector<Kernel::Preparation> preparations_;
  std::vector<size_t> preparers_;  // The step of each.
  Layout memory_;                  // The arena comes first.
  int64_t pointers_ = 0, scratch_ = 0;
};

}  // namespace wootz::cpu

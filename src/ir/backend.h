#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/store.h"
#include "ir/op.h"

// The interface between the runtime and a device.
namespace wootz::ir {

// Where the elements of a value lie while a program runs.
struct Place {
  enum class Kind { kInput, kConstant, kResult, kArena };

  Kind kind = Kind::kArena;
  int64_t where = 0;  // The number of the input, node or result; or a byte offset.

  bool operator==(const Place&) const = default;
};

struct MemoryPlan {
  ValueMap<Place> places;
  Values results;  // The values that outlive a run, each with a buffer of its own.
  int64_t arena_bytes = 0;
  std::map<const Graph*, std::shared_ptr<const MemoryPlan>> regions = {};  // Of its loops and branches.

  const MemoryPlan& of(const Graph& region) const { return *regions.at(&region); }

  // The outputs of the planned graph after a run, in the buffers of its inputs, results and constants.
  std::vector<Tensor> outputs_of(const Graph& graph, Operands inputs, Results filled) const;
};

// A fixed graph, ready to run on a device. Several threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Fills `results`, which are the plan's.
  virtual void run(Operands inputs, Results results, Store& store) const = 0;

  virtual int kernel_count() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // "cpu" or "gpu".
  virtual std::string device() const = 0;

  // For people, such as "the CPU (AVX2, 8 threads)".
  virtual std::string description() const = 0;

  // Among how many workers a loop should share out its rows.
  virtual int threads() const = 0;

  // `weights` marks the inputs whose buffers never change, which the store may remember.
  virtual std::unique_ptr<Executable> compile(const Graph& graph, const MemoryPlan& plan,
                                              const std::vector<bool>& weights) const = 0;
};

}  // namespace wootz::ir

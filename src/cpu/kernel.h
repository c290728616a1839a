#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "cpu/routines.h"
#include "ir/op.h"

namespace wootz::cpu {

// What a kernel is made for: a node of a fixed graph, on this machine.
struct Site {
  const ir::Graph& graph;
  const ir::Node& node;
  const Routines& routines;
  int threads;
  std::vector<bool> wanted;  // For each result, whether anything reads it.

  const Shape& shape(int operand) const { return graph.shape(node.operands[operand]); }
  DType dtype(int operand) const { return graph.dtype(node.operands[operand]); }
  const Shape& result_shape(int result = 0) const { return node.results[result].shape.value(); }
};

// Elements of a kernel's result that one thread has just finished.
struct Stretch {
  int64_t number, first, count;
  int thread;
};

// Work that goes on with each stretch, while it is in cache.
using Epilogue = FunctionRef<void(const Stretch&)>;

// What one run of a kernel works on.
struct Invocation {
  void* const* operands;
  void* const* results;
  std::byte* scratch;
  const std::byte* prepared;
  const Team& team;
  const Epilogue* epilogue = nullptr;

  void finish(const Stretch& stretch) const {
    if (epilogue != nullptr) (*epilogue)(stretch);
  }

  template <typename T = std::byte>
  const T* operand(int index) const {
    return static_cast<const T*>(operands[index]);
  }
  template <typename T = std::byte>
  T* result(int index = 0) const {
    return static_cast<T*>(results[index]);
  }
  template <typename T = float>
  T* scratch_at(int64_t offset) const {
    return reinterpret_cast<T*>(scratch + offset);
  }
};

// Lays out pieces of memory one after another, each on cache lines of its own.
class Layout {
 public:
  // Gives the piece's offset in bytes.
  int64_t add_bytes(int64_t bytes) { return std::exchange(bytes_, bytes_ + round_up(bytes, kAlignment)); }
  int64_t add_floats(int64_t count) { return add_bytes(count * size_of(DType::kFloat32)); }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

// An odd number of cache lines: rows that lie so far apart spread over all the sets of a cache.
inline int64_t spread_stride(int64_t floats) { return round_up(floats, 16) | 16; }

// A node, planned for its shapes. Running allocates nothing, and several threads may run it at once.
class Kernel {
 public:
  // Work that depends only on some operands, such as packing weights, and can be kept while they stay.
  struct Preparation {
    std::vector<int> operands;
    std::string form;  // Equal forms of equal operands are equal.
    int64_t bytes = 0;
    bool is_optional = false;  // Unless it is kept, the kernel does better without: `prepared` is then null.
  };

  // The stretches that a run finishes its result in: numbered below `count`, and each a multiple of `unit`
  // long. A kernel that has none takes no epilogue.
  struct Stretches {
    int64_t count = 0, unit = 0;
  };

  virtual ~Kernel() = default;
  virtual void run(const Invocation& call) const = 0;
  virtual void prepare(const Invocation&, std::byte* /*target*/) const {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }
  const Preparation& preparation() const { return preparation_; }
  Stretches stretches() const { return stretches_; }

 protected:
  Layout scratch_;
  Stretches stretches_;
  Preparation preparation_;
};

// Throws kInternal if the op has no kernel.
std::unique_ptr<Kernel> make_kernel(const Site& site);

struct Range {
  int64_t first, last;

  int64_t size() const { return std::max<int64_t>(last - first, 0); }
  Range operator&(Range other) const { return {std::max(first, other.first), std::min(last, other.last)}; }
  bool operator==(const Range&) const = default;
};

// [0, count) in nearly equal parts, which start at multiples of `unit`.
class Split {
 public:
  Split() = default;
  Split(int64_t count, int64_t parts, int64_t unit = 1)
      : count_(count),
        unit_(unit),
        units_(divide_up(count, unit)),
        parts_(std::min(std::max<int64_t>(parts, 1), units_)) {}

  // Enough parts to keep `threads` evenly busy, if items of `cost` cycles, roughly, make that worth while.
  static Split for_threads(int64_t count, double cost, int threads, int64_t unit = 1) {
    constexpr double kMinCycles = 8000;  // Handing over a task and its data costs about a tenth of this.
    constexpr int kPartsPerThread = 4;
    const auto worthwhile =
        static_cast<int64_t>(std::min(static_cast<double>(count) * cost / kMinCycles, 1e6));
    const int64_t rounds = std::min<int64_t>(worthwhile / threads, kPartsPerThread);
    return {count, threads == 1 || rounds == 0 ? std::min<int64_t>(worthwhile, threads) : rounds * threads,
            unit};
  }

  int64_t parts() const { return parts_; }
  int64_t first(int64_t part) const { return std::min(count_, divide_up(units_ * part, parts_) * unit_); }
  int64_t size(int64_t part) const { return first(part + 1) - first(part); }
  Range operator[](int64_t part) const { return {first(part), first(part + 1)}; }
  int64_t largest() const { return parts_ > 0 ? size(0) : 0; }

  // Calls `work(first, size, thread)` for each part.
  template <typename Work>
  void run(const Team& team, const Work& work) const {
    if (parts_ == 1) return work(int64_t{0}, count_, 0);
    team.for_each(parts_, [&](int64_t part, int thread) { work(first(part), size(part), thread); });
  }

 private:
  int64_t count_ = 0, unit_ = 1, units_ = 0, parts_ = 0;
};

}  // namespace wootz::cpu

#pragma once

// What the matrix products share: the size of their register tiles, and how they prefetch.

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {

// A tile's sums, one row of b and one element of a fill the registers: 4 by 3 vectors of 16, 6 by 4 of 32.
// Narrower tiles are taller, up to the 8 row pointers that x86 has registers for.
inline constexpr bool kManyRegisters = kLanes == 16 || HWY_ARCH_ARM;
inline constexpr int kPanelVectors = kManyRegisters ? 4 : 3;
inline constexpr int64_t kPanel = kPanelVectors * kLanes;
constexpr int tile_rows(int vectors) { return std::min((kManyRegisters ? 24 : 12) / vectors, 8); }

// Walks a Lookahead, some cache lines at each of a number of visits.
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(const Lookahead& ahead, int64_t visits) : ahead_(ahead) {
    int64_t lines = 0;
    for (const Lookahead* part = &ahead; part != nullptr; part = part->then) {
      if (part->length > 0 && part->runs > 0)
        lines += part->runs * (part->length * size_of(DType::kFloat32) / kAlignment + 2);
    }
    if (start_run()) quota_ = kAlignment * divide_up(lines, visits);
  }

  HWY_INLINE void visit() {
    for (uintptr_t left = quota_; left > 0;) {
      const uintptr_t stop = std::min(line_ + left, end_);
      left -= stop - line_;
      for (uintptr_t line = line_; line < stop; line += kAlignment) {
        __builtin_prefetch(reinterpret_cast<void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      }
      line_ = stop;
      if (stop < end_) return;
      ahead_.data += ahead_.stride;
      --ahead_.runs;
      if (!start_run()) left = quota_ = 0;
    }
  }

 private:
  // Gives false if none is left.
  HWY_INLINE bool start_run() {
    while (ahead_.length <= 0 || ahead_.runs <= 0) {
      if (ahead_.then == nullptr) return false;
      ahead_ = *ahead_.then;
    }
    line_ = reinterpret_cast<uintptr_t>(ahead_.data) & -kAlignment;
    end_ = (reinterpret_cast<uintptr_t>(ahead_.data + ahead_.length) + kAlignment - 1) & -kAlignment;
    return true;
  }

  Lookahead ahead_;
  uintptr_t line_ = 0, end_ = 0, quota_ = 0;  // Bytes, in whole lines.
};

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/memory.h"

namespace wootz::cpu {

// The memory that programs work in. They all share it, so a process holds one block for each run in flight,
// of the size that its largest program needs, and nothing once its last program is gone.
class Workspaces {
 public:
  static std::shared_ptr<Workspaces> shared();

  // A block for the length of a run.
  class Loan {
   public:
    Loan(Workspaces& lender, int64_t bytes);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    std::byte* data() const { return buffer_.get(); }

   private:
    Workspaces& lender_;
    int64_t bytes_ = 0;
    Buffer buffer_;
  };

 private:
  std::mutex mutex_;
  std::vector<std::pair<int64_t, Buffer>> idle_;
  size_t blocks_ = 0;  // Idle or lent.
};

}  // namespace wootz::cpu

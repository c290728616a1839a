#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "base/memory.h"

namespace wootz::runtime {

// Recycles result buffers. A train step makes new weights, and its caller drops the old ones; fresh pages for
// each step would cost more than the optimizer's arithmetic.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // The buffer may outlive the pool.
  Buffer take(int64_t bytes);

  // Lets the pool keep this many idle bytes, if that is more than before.
  void allow(int64_t bytes);

 private:
  struct Idle {
    int64_t bytes;
    Buffer buffer;
  };

  void give_back(Idle idle);

  std::mutex mutex_;
  std::deque<Idle> idle_;  // Oldest first.
  int64_t idle_bytes_ = 0;
  int64_t limit_ = 0;
};

}  // namespace wootz::runtime

#pragma once

#include <list>
#include <mutex>

#include "vulkan/block.h"

namespace wootz::vulkan {

// All of a device's memory. It recycles blocks, so that a training loop allocates nothing and its recordings
// stay valid; and keeps them within a budget, since a Mac swaps long before an allocation fails.
class BlockPool {
 public:
  struct Use {
    int64_t current = 0, peak = 0;  // Of the leased blocks, staging aside.
  };

  explicit BlockPool(const Connection& connection) : connection_(connection) {}

  // At least so many bytes. Throws kOutOfMemory.
  Lease take(Block::Kind kind, int64_t bytes);

  // Frees the blocks that are not in use.
  void trim();

  Use use();
  void reset_peak();

  // Lowers the budget, also of a pool that is yet to be made.
  static void limit(int64_t bytes);

 private:
  struct Idle {
    std::unique_ptr<Block> block;
    int64_t since;  // In takes.
  };

  int64_t size_class(int64_t bytes) const;
  std::unique_ptr<Block> reuse(Block::Kind kind, int64_t bytes);
  std::unique_ptr<Block> allocate(Block::Kind kind, int64_t bytes);
  int64_t held() const;
  int64_t budget() const;
  void give_back(Block* block);

  const Connection& connection_;
  std::mutex mutex_;  // Guards what follows.
  std::list<Idle> idle_;
  int64_t takes_ = 0;
  Use use_;
};

}  // namespace wootz::vulkan

#pragma once

#include "base/thread_pool.h"
#include "cpu/routines.h"
#include "ir/backend.h"

namespace wootz::cpu {

class Backend final : public ir::Backend {
 public:
  // The best routines for this processor, on the process's pool. Tests choose others.
  explicit Backend(const Routines& routines = supported_routines().front(), ThreadPool* pool = nullptr)
      : routines_(routines), pool_(pool) {}

  std::string device() const override { return "cpu"; }
  std::string description() const override;
  int threads() const override { return pool().size(); }
  std::unique_ptr<ir::Executable> compile(const ir::Graph& graph, const ir::MemoryPlan& plan,
                                          const std::vector<bool>& weights) const override;

  const Routines& routines() const { return routines_; }
  ThreadPool& pool() const { return pool_ != nullptr ? *pool_ : ThreadPool::shared(); }

 private:
  const Routines& routines_;
  ThreadPool* pool_;
};

}  // namespace wootz::cpu

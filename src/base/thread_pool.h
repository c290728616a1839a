#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/function_ref.h"
#include "base/memory.h"

namespace wootz {

// One task of a parallel loop. `thread`, below the pool's size, picks private scratch memory; a result must
// not depend on it.
using Task = FunctionRef<void(int64_t task, int thread)>;

// Workers that spin briefly between the loops of one Team, and sleep at all other times.
//
// Each thread starts on its own run of a loop's tasks, so that data tends to stay in one core's cache, and
// then takes what the others have not begun. Nobody waits for a worker that has yet to wake, or that the
// system has parked: a loop needs none of them.
class ThreadPool {
 public:
  explicit ThreadPool(int size);  // `size` counts the caller.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // The process's pool, of settings::thread_count() threads. A forked child gets a new one of that size.
  static ThreadPool& shared();

  int size() const { return size_; }

 private:
  friend class Team;

  // The tasks [next, end) of one thread's run, as end << 32 | next, so that one exchange claims a task.
  struct alignas(2 * kAlignment) Run {
    std::atomic<uint64_t> bounds = 0;
  };

  void run(int64_t count, Task task);
  void start_workers();
  void notify(std::condition_variable& sleepers);
  void await_loop_end();
  void drain(int thread);
  void work(int thread);
  bool await_loop_after(uint64_t loop);

  const int size_;
  std::vector<Run> runs_;
  std::vector<std::thread> workers_;  // Started at the first loop.
  bool started_ = false;
  std::atomic<bool> taken_ = false;  // By a Team.

  // A thread that is about to sleep says so, and then looks once more; one that makes the change looks for
  // sleepers after it. Sequential consistency has at least one of them see the other.
  alignas(2 * kAlignment) std::atomic<uint64_t> loop_number_ = 0;
  std::atomic<int> sleeping_workers_ = 0;
  const Task* task_ = nullptr;
  alignas(2 * kAlignment) std::atomic<int64_t> unfinished_ = 0;
  std::atomic<bool> caller_sleeps_ = false;

  alignas(2 * kAlignment) std::mutex mutex_;  // Guards what follows.
  std::condition_variable loop_began_, loop_ended_;
  bool stopping_ = false;
  std::exception_ptr error_;
  int64_t failed_task_ = 0;
};

// The use of a pool for one run of a program. If another thread has the pool, this team does its tasks
// alone, with the same results.
class Team {
 public:
  Team() = default;  // The calling thread alone.
  explicit Team(ThreadPool& pool);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Runs the tasks [0, count), fewer than 2^32, and waits for them. Tasks may not use the team.
  // If some throw, the exception of the lowest is thrown here.
  void for_each(int64_t count, Task task) const {
    if (pool_ != nullptr && count > 1) return pool_->run(count, task);
    for (int64_t i = 0; i < count; ++i) task(i, 0);
  }

 private:
  ThreadPool* pool_ = nullptr;
};

}  // namespace wootz

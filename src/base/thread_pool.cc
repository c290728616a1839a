#include "base/thread_pool.h"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "base/machine.h"
#include "base/settings.h"

namespace wootz {
namespace {

constexpr uint64_t kNextMask = 0xffffffff;

// Spins for some tens of microseconds, then lets other threads have the core between looks.
template <typename Condition>
void spin_until(const Condition& condition) {
  constexpr int kSpinsBeforeYielding = 2000;
  for (int spins = 0; !condition();) {
    if (spins < kSpinsBeforeYielding) {
      ++spins;
      spin_pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int size) : size_(size), runs_(size) {}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_up_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ThreadPool& ThreadPool::shared() {
  // Never destroyed: a step may be running on another thread at exit, and a child cannot join its parent's.
  static ThreadPool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] {
      if (pool != nullptr) pool = new ThreadPool(pool->size());
    });
    return new ThreadPool(settings::thread_count());
  }();
  return *pool;
}

void ThreadPool::run(int64_t count, Task task) {
  task_ = &task;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < size_; ++thread) {
    const uint64_t next = (count * thread + size_ - 1) / size_;
    const uint64_t end = (count * (thread + 1) + size_ - 1) / size_;
    runs_[thread].bounds.store(end << 32 | next, std::memory_order_release);
  }
  loop_number_.fetch_add(1, std::memory_order_release);
  if (!awake_.load(std::memory_order_relaxed)) wake();
  drain(0);
  spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::wake() {
  if (!std::exchange(started_, true)) {
    try {
      for (int thread = 1; thread < size_; ++thread) workers_.emplace_back([this, thread] { work(thread); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give. Those that we have take over the others' runs.
    }
  }
  {
    const std::lock_guard lock(mutex_);
    awake_.store(true, std::memory_order_relaxed);
  }
  wake_up_.notify_all();
}

// Does tasks until none is left unclaimed: its own run from the front, then the others' from the back.
// A claimed task keeps its loop open, so `task_` is that loop's even if this thread saw an earlier one start.
void ThreadPool::drain(int thread) {
  for (int distance = 0; distance < size_; ++distance) {
    std::atomic<uint64_t>& bounds = runs_[(thread + distance) % size_].bounds;
    int64_t done = 0;
    uint64_t seen = bounds.load(std::memory_order_relaxed);
    while ((seen & kNextMask) < seen >> 32) {
      const uint64_t rest = distance == 0 ? seen + 1 : seen - (kNextMask + 1);
      if (!bounds.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        continue;
      }
      const auto task = static_cast<int64_t>(distance == 0 ? seen & kNextMask : rest >> 32);
      try {
        (*task_)(task, thread);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!error_ || task < failed_task_) {
          error_ = std::current_exception();
          failed_task_ = task;
        }
      }
      ++done;
      seen = rest;
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }
}

void ThreadPool::work(int thread) {
  // Ctrl-C is for the host's own threads.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const FlushDenormals flush;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      wake_up_.wait(lock, [&] { return stopping_ || awake_.load(std::memory_order_relaxed); });
      if (stopping_) return;
    }
    while (awake_.load(std::memory_order_relaxed)) {
      const uint64_t loop = loop_number_.load(std::memory_order_acquire);
      drain(thread);
      spin_until([&] {
        return loop_number_.load(std::memory_order_relaxed) != loop ||
               !awake_.load(std::memory_order_relaxed);
      });
    }
  }
}

Team::Team(ThreadPool& pool) {
  if (pool.size() > 1 && !pool.taken_.exchange(true, std::memory_order_acquire)) pool_ = &pool;
}

Team::~Team() {
  if (pool_ == nullptr) return;
  pool_->awake_.store(false, std::memory_order_relaxed);
  pool_->taken_.store(false, std::memory_order_release);
}

}  // namespace wootz

#include "base/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <utility>

#include "base/machine.h"
#include "base/sanitizers.h"
#include "base/settings.h"

namespace wootz {
namespace {

constexpr uint64_t kNextMask = 0xffffffff;

// TSan sees a race between two tasks only if two threads do them, and neither has heard from the other since
// the loop began. So under it, the last task of a run is left to its owner, and the caller starts last.
constexpr uint64_t kLeftToOwner = kHasThreadSanitizer ? 1 : 0;

uint64_t first_of_run(int64_t count, int thread, int threads) {
  return (count * thread + threads - 1) / threads;
}

// Spins until `condition` holds, or gives up and says false. The limit is several times what it costs to wake
// a thread; to spin on, or to yield, would spend this thread's share of a busy machine on nothing.
template <typename Condition>
bool spin_until(const Condition& condition) {
  constexpr std::chrono::microseconds kLimit(300);
  constexpr int kSpinsBetweenClocks = 64;
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kLimit;
  do {
    for (int i = 0; i < kSpinsBetweenClocks; ++i) {
      spin_pause();
      if (condition()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int size) : size_(size), runs_(size) {}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  loop_began_.notify_all();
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
  if (!std::exchange(started_, true)) start_workers();
  task_ = &task;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < size_; ++thread) {
    const uint64_t next = first_of_run(count, thread, size_);
    const uint64_t end = first_of_run(count, thread + 1, size_);
    runs_[thread].bounds.store(end << 32 | next, std::memory_order_release);
  }
  ++loop_number_;
  if (sleeping_workers_ > 0) notify(loop_began_);
  for (int thread = 1; kHasThreadSanitizer && thread < size_; ++thread) {
    const uint64_t started =
        std::min(first_of_run(count, thread, size_) + 1, first_of_run(count, thread + 1, size_));
    while ((runs_[thread].bounds.load(std::memory_order_relaxed) & kNextMask) < started)
      std::this_thread::yield();
  }
  drain(0);
  await_loop_end();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::start_workers() {
  try {
    for (int thread = 1; thread < size_; ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system has no more threads to give. Those that we have take over the others' runs.
  }
}

void ThreadPool::notify(std::condition_variable& sleepers) {
  { const std::lock_guard lock(mutex_); }  // A sleeper is either before its last look, or waiting.
  sleepers.notify_all();
}

void ThreadPool::await_loop_end() {
  const auto has_ended = [&] { return unfinished_ == 0; };
  if (spin_until(has_ended)) return;
  std::unique_lock lock(mutex_);
  caller_sleeps_ = true;
  loop_ended_.wait(lock, has_ended);
  caller_sleeps_ = false;
}

// Gives false if the pool is stopping.
bool ThreadPool::await_loop_after(uint64_t loop) {
  spin_until([&] { return loop_number_ != loop || !taken_; });
  if (loop_number_ != loop) return true;
  std::unique_lock lock(mutex_);
  ++sleeping_workers_;
  loop_began_.wait(lock, [&] { return stopping_ || loop_number_ != loop; });
  --sleeping_workers_;
  return !stopping_;
}

// Does tasks until none is left unclaimed: its own run from the front, then the others' from the back.
// A claimed task keeps its loop open, so `task_` is that loop's even if this thread saw an earlier one start.
void ThreadPool::drain(int thread) {
  for (int distance = 0; distance < size_; ++distance) {
    std::atomic<uint64_t>& bounds = runs_[(thread + distance) % size_].bounds;
    int64_t done = 0;
    uint64_t seen = bounds.load(std::memory_order_relaxed);
    while ((seen & kNextMask) + (distance > 0 ? kLeftToOwner : 0) < seen >> 32) {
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
    if (done > 0 && (unfinished_ -= done) == 0 && caller_sleeps_) notify(loop_ended_);
  }
}

void ThreadPool::work(int thread) {
  // Ctrl-C is for the host's own threads.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const FlushDenormals flush;
  uint64_t loop = 0;
  while (await_loop_after(loop)) {
    loop = loop_number_;
    drain(thread);
  }
}

Team::Team(ThreadPool& pool) {
  if (pool.size() > 1 && !pool.taken_.exchange(true, std::memory_order_acquire)) pool_ = &pool;
}

Team::~Team() {
  if (pool_ != nullptr) pool_->taken_.store(false, std::memory_order_release);
}

}  // namespace wootz

#pragma once

#include <cstdint>

// What the engine needs to know of, and ask of, the processor and the operating system.
namespace wootz {

// The CPUs that this process may use: its affinity mask within its container's quota, or a Mac's
// performance cores.
int usable_cpus();

// Tells the core that this is one turn of a busy wait.
inline void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// While it lives, this thread treats denormal numbers as zero, as TensorFlow's threads do.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t saved_;
};

// Has the allocator give the system the pages that it holds unused, where it does not do so by itself.
void release_unused_memory();

}  // namespace wootz

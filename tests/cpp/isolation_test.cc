#include "vulkan/isolation.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

// Stands for TensorFlow's LLVM.
[[gnu::visibility("default")]] char foreign_llvm asm("_ZTVN4llvm11raw_ostreamE");

namespace wootz::test {
namespace {

TEST(Isolation, OnlyAnotherAllocatorPreventsIt) {
  // Taking the address gives a program without its own `malloc` a stub of that name.
  ASSERT_EQ(reinterpret_cast<void*>(&std::malloc), dlsym(RTLD_DEFAULT, "malloc"));
  EXPECT_EQ(vulkan::can_isolate_drivers(), WOOTZ_HAS_ALLOCATOR == 0);
}

}  // namespace
}  // namespace wootz::test

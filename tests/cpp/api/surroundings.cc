// What all the C API's tests run under: the sanitizers, Vulkan's validation layer, and caches of their own.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "vulkan/instance.h"
#include "vulkan/options.h"

// NOLINTBEGIN(readability-identifier-naming): the sanitizers look these up by name.
extern "C" {

// A request for more memory than there is must fail as it does without the sanitizer.
[[gnu::visibility("default")]] const char* __asan_default_options() { return "allocator_may_return_null=1"; }

[[gnu::visibility("default")]] const char* __ubsan_default_options() { return "print_stacktrace=1"; }

[[gnu::visibility("default")]] const char* __lsan_default_options() { return "print_suppressions=0"; }

[[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libvulkan\nleak:libVkLayer\nleak:libLLVM\n";
}
}
// NOLINTEND(readability-identifier-naming)

namespace wootz::test {
namespace {

class Surroundings : public testing::Environment {
  void SetUp() override {
    vulkan::options().validate = true;
    // Mesa's cache stays where it was, which spares later runs its compiling.
    if (const char* home = std::getenv("HOME"))
      setenv("MESA_SHADER_CACHE_DIR", text(home, "/.cache").c_str(), 0);
    setenv("XDG_CACHE_HOME", caches_.c_str(), 1);
  }

  void TearDown() override {
    std::filesystem::remove_all(caches_);
    EXPECT_NO_THROW(vulkan::raise_objections());
  }

  std::filesystem::path caches_ = std::filesystem::temp_directory_path() / text("wootz-test-", getpid());
};

const testing::Environment* const kSurroundings = testing::AddGlobalTestEnvironment(new Surroundings);

}  // namespace
}  // namespace wootz::test

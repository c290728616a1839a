// What the tests of the engine and the C API run under: Vulkan's validation layer, and caches of their own.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "vulkan/instance.h"
#include "vulkan/options.h"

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
